"""Who gets in: static tokens, an issuer's JWTs, and the metadata that leads a client to it."""

import asyncio
import time
from urllib.parse import parse_qs

import jwt
import pytest
from helpers import Plain, coordinator, heard, single_turn_agent
from issuing import AUDIENCE, OAUTH_PATH, Key, issuing
from mcp.client.oauth import ClientCredentialsAuth, InMemoryOAuthStore, OAuthApp
from over_http import ANN, BOB, TOKENS, caller, fetch, hosted, open_session, post, served
from starlette.applications import Starlette
from starlette.routing import Mount

from teamport import SetupError, TeamServer, mount
from teamport.server.http import issuer as keeping
from teamport.settings import Settings
from teamport.testing import ScriptedModel


def who_am_i():
    """Replies with its ADK user."""
    model = ScriptedModel.always(lambda request: request.config.system_instruction.split()[0])
    return single_turn_agent(model, instruction=lambda context: context.user_id)


async def user_of(url, token):
    async with caller(url, token) as client:
        return (await client.call("helper", request="Who?"))["output"]


async def status(url, token):
    return (await post(url, token=token)).status_code


@pytest.fixture
async def issuer():
    async with issuing() as running:
        yield running


async def test_a_static_token_names_the_adk_user_and_a_name_may_have_two(monkeypatch):
    monkeypatch.setenv("TEAMPORT_TOKENS", f"ann:{ANN}, bob:{BOB},\nann:with:colons-in-it\n")
    async with served(who_am_i()) as url:
        users = [await user_of(url, token) for token in (ANN, BOB, "with:colons-in-it")]
    assert users == ["ann~token", "bob~token", "ann~token"]


async def test_every_request_needs_a_token_in_its_header():
    async with served(who_am_i(), tokens=TOKENS) as url:
        session = {"Mcp-Session-Id": (await open_session(url, ANN)).headers["Mcp-Session-Id"]}
        refusals = [
            *[await post(url, token=wrong) for wrong in (None, "ann", ANN[:-1], ANN.upper())],
            await post(url, headers={"Authorization": f"Basic {ANN}"}),
            await post(url, headers={"Authorization": "Bearer"}),
            await post(url, headers={"Authorization": b"Bearer \xe9"}),
            await post(f"{url}?access_token={ANN}"),
            await open_session(url),
            *[await fetch(method, url, headers=session) for method in ("GET", "POST", "DELETE")],
        ]
    assert {each.status_code for each in refusals} == {401}
    assert all(each.headers["WWW-Authenticate"].startswith("Bearer") for each in refusals)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"tokens": "hunter2-with-no-name"}, "Entry 1 .* is not name:secret"),
        ({"tokens": "ann:hunter2"}, "under 12 characters"),
        ({"tokens": "ann:hunter2-is-long bob:hunter2-is-longer"}, "commas between"),
        ({"tokens": "ann:hunter2-is-long,bob:hunter2-is-long"}, "the secret of entry 1"),
        ({"tokens": "ann:hunter2-is-long,Ann:hunter2-is-longer"}, "letter case"),
        ({"tokens": '"ann:hunter2-is-long"'}, "quotes"),
        ({"tokens": " , "}, "holds no token"),
        ({"tokens": {"ann": None}}, "is not name:secret"),
        ({"tokens": "ann:hunter2-is-long", "token_scopes": "bob=pay"}, "--token-scopes"),
        ({"issuer": "https://id.example"}, "go together"),
        ({"issuer": "http://id.example", "audience": "a"}, "--issuer.*https://"),
        ({"scopes": "pay"}, "NAME=SCOPE"),
    ],
)
def test_a_doubtful_setting_stops_the_server_and_no_secret_is_shown(options, complaint):
    with pytest.raises(SetupError, match=complaint) as refusal:
        Settings.read(**options)
    assert "hunter2" not in str(refusal.value)


async def test_each_kind_of_public_key_is_accepted(issuer):
    issuer.keys = [Key(name, name) for name in ("RS256", "ES256", "EdDSA")]
    async with served(who_am_i(), **issuer.options) as url:
        tokens = [issuer.token(key=key, aud=["another", AUDIENCE]) for key in issuer.keys]
        assert len({await user_of(url, token) for token in tokens}) == 1
    assert issuer.fetches == 1


async def test_a_token_with_any_fault_is_refused_and_kept_out_of_the_log(issuer, caplog):
    shared = Key("shared", "HS256")
    issuer.keys.append(shared)
    claims = jwt.decode(issuer.token(), options={"verify_signature": False})
    faulty = {
        "another signer": issuer.token(key=Key("first")),
        "an unknown key": issuer.token(key=Key("other")),
        "another algorithm": issuer.token(key=Key("first", "HS256")),
        "a published secret": issuer.token(key=shared),
        "no signature": jwt.encode(claims, None, "none", {"kid": "first"}),
        "another audience": issuer.token(aud="api://other"),
        "no audience": issuer.token(aud=None),
        "another issuer": issuer.token(iss=f"{issuer.url}2"),
        "just expired": issuer.token(exp=time.time() - 5),
        "long expired": issuer.token(exp=time.time() - 3600),
        "no expiry": issuer.token(exp=None),
        "an endless expiry": issuer.token(exp=float("inf")),
        "not yet valid": issuer.token(nbf=time.time() + 3600),
        "no subject": issuer.token(None),
        "an empty subject": issuer.token(""),
        "no JWT": "a.b.c",
    }
    async with served(who_am_i(), **issuer.options) as url:
        assert await status(url, issuer.token()) == 200
        got = {fault: await status(url, token) for fault, token in faulty.items()}
    assert got == dict.fromkeys(faulty, 401)
    assert "InvalidAudienceError" in caplog.text
    assert not any(token in caplog.text for token in faulty.values())


async def test_a_caller_is_its_issuer_and_subject_whatever_its_client(issuer):
    subjects = ["ann", "Ann", "ann~token", "a/b", "a_b", "x" * 99 + "1", "x" * 99 + "2"]
    async with served(who_am_i(), tokens=TOKENS, **issuer.options) as url:
        users = [await user_of(url, token) for token in (*map(issuer.token, subjects), ANN)]
        assert await user_of(url, issuer.token("ann", client_id="another app")) == users[0]
    assert len({user.lower() for user in users}) == len(users)
    assert "/" not in "".join(users)


async def test_a_new_key_works_at_once_and_a_withdrawn_one_stops(issuer, monkeypatch):
    old = issuer.token()
    async with served(who_am_i(), **issuer.options) as url:
        assert await status(url, old) == 200
        issuer.keys.insert(0, Key("second"))
        assert [await status(url, token) for token in (issuer.token(), old)] == [200, 200]

        del issuer.keys[1]
        monkeypatch.setattr(keeping, "FRESH_SECONDS", 0)
        monkeypatch.setattr(keeping, "QUIET_SECONDS", 0)
        assert [await status(url, token) for token in (old, issuer.token())] == [401, 200]


async def test_unknown_keys_do_not_make_the_server_flood_its_issuer(issuer, monkeypatch):
    monkeypatch.setattr(keeping, "QUIET_SECONDS", 3600)
    async with served(who_am_i(), **issuer.options) as url:
        for number in range(10):
            assert await status(url, issuer.token(key=Key(str(number)))) == 401
        assert await status(url, issuer.token()) == 200
    assert issuer.fetches == 2


async def test_while_the_issuer_is_down_known_keys_hold_and_others_are_told_to_retry(
    issuer, monkeypatch
):
    monkeypatch.setattr(keeping, "FRESH_SECONDS", 0)
    monkeypatch.setattr(keeping, "QUIET_SECONDS", 0)
    new = Key("second")
    async with served(who_am_i(), tokens=TOKENS, **issuer.options) as url:
        assert await status(url, issuer.token()) == 200
        issuer.is_down = True
        tokens = (issuer.token(), ANN, issuer.token(key=new))
        assert [await status(url, token) for token in tokens] == [200, 200, 503]
        issuer.is_down, issuer.keys = False, [new]
        assert await status(url, issuer.token()) == 200


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [({"issuer": "https://id.example"}, "calls itself"), ({"jwks_uri": "keys"}, "https://")],
)
async def test_an_issuers_doubtful_metadata_is_not_followed(issuer, caplog, metadata, cause):
    issuer.overrides = metadata
    async with served(who_am_i(), **issuer.options) as url:
        assert await status(url, issuer.token()) == 503
    assert cause in caplog.text


async def test_an_issuer_with_no_openid_metadata_is_found():
    async with issuing(OAUTH_PATH) as issuer, served(who_am_i(), **issuer.options) as url:
        assert await status(url, issuer.token()) == 200


async def test_behind_a_proxy_the_metadata_gives_the_public_url(issuer):
    public = "https://agents.example/team"
    options = {"public_url": public, "scopes": "helper=help", **issuer.options}
    path = "/.well-known/oauth-protected-resource/mcp"
    async with served(who_am_i(), **options) as url:
        challenge = (await post(url)).headers["WWW-Authenticate"]
        metadata = (await fetch("GET", url.removesuffix("/mcp") + path)).json()
    assert f'resource_metadata="{public}{path}"' in challenge
    assert metadata == {
        "resource": f"{public}/mcp",
        "authorization_servers": [issuer.url],
        "bearer_methods_supported": ["header"],
        "scopes_supported": ["help"],
    }


@pytest.mark.parametrize("prefix", ["", "/agents"])
async def test_the_sdks_oauth_client_finds_where_to_sign_in_from_the_url_alone(issuer, prefix):
    outer = Starlette()
    async with hosted(outer) as origin:
        url = f"{origin}{prefix}/mcp"
        app = TeamServer(who_am_i(), scopes="helper=help", **issuer.options).http_app()
        outer.routes.append(Mount(prefix, app))
        back = "http://127.0.0.1/{issuer_hash}/callback"
        host = OAuthApp("host", store=InMemoryOAuthStore(), redirect_uri=back)
        async with app.lifespan():
            sign_in = await host.auth(url, user_id="ann").start_authorization(session_id="tab")
    page, _, query = sign_in.url.partition("?")
    assert page == f"{issuer.url}/authorize"
    assert (parse_qs(query)["resource"], parse_qs(query)["scope"]) == ([url], ["help"])


async def test_a_mount_signs_in_with_client_credentials(issuer):
    outer = Starlette()
    async with hosted(outer) as origin:
        url = f"{origin}/mcp"
        app = TeamServer(who_am_i(), issuer=issuer.url, audience=url, scopes="*=help").http_app()
        outer.routes.append(Mount("", app))
        auth = ClientCredentialsAuth(
            url, issuer=issuer.url, client_id="robot", client_secret="secret", scopes=["help"]
        )
        async with app.lifespan():
            agent = await asyncio.to_thread(mount, url, "helper", auth=auth)
            async with Plain(coordinator(agent, request="Who?")) as plain:
                assert heard(await plain.say("Go."))["result"].startswith("robot~")

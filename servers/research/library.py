"""Full-text search over the notes in `data/`."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

NOTES = {
    path.stem: " ".join(path.read_text(encoding="utf-8-sig").split())
    for path in sorted((Path(__file__).parent / "data").glob("*.txt"))
}


def search_library(query: str) -> dict[str, Any]:
    """Find the notes that best match some keywords, each with an excerpt."""
    # Quoted, so that no word of the query is read as search syntax.
    words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query))
    if not words:
        return {"error": "Give at least one keyword."}
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE notes USING fts5(id, body, tokenize=porter)")
        index.executemany("INSERT INTO notes VALUES (?, ?)", NOTES.items())
        rows = index.execute(
            "SELECT id, snippet(notes, 1, '', '', '...', 24) FROM notes(?) ORDER BY rank LIMIT 3",
            (words,),
        )
        return {"matches": [{"note": note, "excerpt": excerpt} for note, excerpt in rows]}


def read_note(note: str) -> dict[str, Any]:
    """Read the whole of a note, by its id."""
    if note not in NOTES:
        return {"error": f"There is no note '{note}'.", "notes": list(NOTES)}
    return {"text": NOTES[note]}

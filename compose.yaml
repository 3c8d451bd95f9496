# Two replicas of one team, on ports 8000 and 8001. See docs/docker.md.
x-replica: &replica
  build:
    context: .
    args:
      TEAM: ${TEAM:-servers/travel}
  environment:
    TEAMPORT_TOKENS: ${TEAMPORT_TOKENS:?give name:secret}
    TEAMPORT_STORE: postgresql://teamport:${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}@postgres/teamport
    TEAMPORT_QUEUE: redis://:${REDIS_PASSWORD:?make one with openssl rand -hex 24}@redis/0
    TEAMPORT_TEAM_ID: ${TEAMPORT_TEAM_ID:-team}
    GOOGLE_API_KEY:
    TEAM_MODEL:
  volumes:
    - team:/data # The team's own files, such as the travel team's bookings.
  networks: [default, private]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
  init: true # Reaps the children of tools and mounts.
  stop_grace_period: 30s # Longer than --drain-seconds.
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8000:8000"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: teamport
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [private]
    healthcheck:
      # Over TCP, since the image's first, short-lived server listens only on a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, teamport]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # Whoever can write to Redis can run code in the replicas. Publish no port for it.
  # It only schedules, so it saves nothing.
  redis:
    image: redis:7-alpine
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    networks: [private]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      retries: 30
    restart: unless-stopped

networks:
  private:
    internal: true

volumes:
  postgres:
  team:

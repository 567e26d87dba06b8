# A fleet on one machine. docs/deploy.md says how to use it.
name: fanfold

x-fanfold: &fanfold
  image: fanfold:local
  build:
    context: .
    dockerfile: deploy/Dockerfile
  user: ${RUN_AS:-1000:1000}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  working_dir: /project
  volumes: ["${PROJECT_DIR:-project}:/project"]
  environment:
    FANFOLD_BROKER: "redis://:${REDIS_PASSWORD:?Set it in .env, as by openssl rand -hex 24}@redis:6379/0"
  depends_on:
    redis: {condition: service_healthy}

x-checks: &checks
  interval: 30s
  timeout: 15s
  start_period: 30s

services:
  redis:
    image: redis:7.4-alpine
    user: redis
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      REDISCLI_AUTH: "${REDIS_PASSWORD:?Set it in .env, as by openssl rand -hex 24}"
    # The settings go through standard input, to keep the password off the command line.
    # Nothing is saved: the project's folder holds all that a run needs.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        bind 0.0.0.0
        port 6379
        requirepass "$$REDISCLI_AUTH"
        maxmemory-policy noeviction
        save ""
        END
    healthcheck:
      <<: *checks
      interval: 5s
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]

  serve:
    <<: *fanfold
    command: [fanfold, serve]
    stop_grace_period: 45s
    healthcheck:
      <<: *checks
      test: [CMD, fanfold, healthcheck, serve]

  worker:
    <<: *fanfold
    command: [fanfold, worker, --slots, "${WORKER_SLOTS:-256}"]
    env_file:
      - {path: deploy/keys.env, required: false}  # the models' keys, which only workers get
    deploy:
      replicas: ${WORKERS:-2}
    stop_grace_period: ${DRAIN_TIME:-15m}  # longer than your longest call
    healthcheck:
      <<: *checks
      test: [CMD, fanfold, healthcheck, worker]

  flower:
    <<: *fanfold
    command: [fanfold, flower, --host, 0.0.0.0, --port, "5555"]
    ports: ["127.0.0.1:5555:5555"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5555/healthcheck')"]

  dashboard:
    <<: *fanfold
    command: [fanfold, dashboard, --host, 0.0.0.0, --port, "8765", --allow-host, dashboard]
    ports: ["127.0.0.1:8765:8765"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/healthz')"]

volumes:
  project:

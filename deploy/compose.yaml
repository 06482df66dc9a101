# ./make-keys.sh keys
# export DATA=/path/to/folder OWNER=$(id -u):$(id -g)    # the folder holds job.toml and the images
# docker compose build scheduler
# docker compose run --rm job
# docker compose down
x-common: &common
  image: texture-core
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      OWNER: ${OWNER:?set OWNER to the uid:gid that owns the data and the keys}
  init: true
  cap_drop: [ALL]
  volumes:
    - ${DATA:?set DATA to the folder that holds job.toml}:/data
    - ./keys:/keys:ro
  environment:
    XDG_CONFIG_HOME: /keys/config
    DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "true"
    DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /keys/ca.crt
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /keys/tls.crt
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /keys/tls.key
    DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /keys/tls.crt
    DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /keys/tls.key
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /keys/tls.crt
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /keys/tls.key

# No port is published: the services reach each other on their own network.
services:
  scheduler:
    <<: *common
    command: dask scheduler --host tls://scheduler:8786 --dashboard-address 127.0.0.1:0
  worker:
    <<: *common
    command: dask worker tls://scheduler:8786 --nthreads 1 --no-dashboard --dashboard-address 127.0.0.1:0
    depends_on: [scheduler]
    deploy: {replicas: 2}
  job:
    <<: *common
    # Unreadable files (exit status 3) are listed in the store, and are no reason to fail.
    # Status 4 means that the new model was held back. `gc` follows the run in both cases.
    command: texture-core-nightly /data/job.toml --scheduler tls://scheduler:8786 --allow-unreadable
    stop_grace_period: 2m  # to publish finished work after SIGTERM
    depends_on: [worker]

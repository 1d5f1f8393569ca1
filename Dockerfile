# An image that serves /var/lib/serval. See docs/install.md.

FROM rust:1.95-bookworm AS build
WORKDIR /source
# A layer of its own, so that a change to the sources does not install the JDK and Maven again.
COPY setup.sh ./
RUN bash -ec '. ./setup.sh'
COPY . .
RUN bash -ec '. ./setup.sh && cargo build --release --locked -p serval'

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jdk-headless ca-certificates \
    && rm -rf /var/lib/apt/lists/*
# Probes come from outside the container, so the admin listener, which needs its token for all else, is not on loopback.
RUN useradd --uid 10001 --user-group --no-log-init --home-dir /var/lib/serval --shell /usr/sbin/nologin serval \
    && mkdir -p /var/lib/serval/conf /var/lib/serval/data /var/lib/serval/webapps \
    && printf '[admin]\naddress = "0.0.0.0"\n\n[sessions]\nstore = "${SERVAL_SESSION_STORE:-memory}"\n' \
        > /var/lib/serval/conf/server.toml \
    && chown -R serval:serval /var/lib/serval
COPY --from=build /source/target/release/serval /usr/local/bin/serval
USER 10001:10001
WORKDIR /var/lib/serval
EXPOSE 8080
HEALTHCHECK CMD serval status || exit 1
ENTRYPOINT ["serval"]
CMD ["run"]

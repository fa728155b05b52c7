FROM rust:1.95-bookworm AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /src
COPY . .
RUN cargo build --locked --release && python3 scripts/third_party_licences.py > LICENSE-THIRD-PARTY

# Start your own image from this one to add the tools that your commands use.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tini \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /src/target/release/infill /usr/local/bin/infill
COPY --from=build /src/LICENSE-* /usr/share/doc/infill/
COPY --chown=65532:65532 examples/weather /project
USER 65532:65532
WORKDIR /project
# tini reaps the processes that commands leave behind.
ENTRYPOINT ["tini", "--", "infill"]
CMD ["worker"]

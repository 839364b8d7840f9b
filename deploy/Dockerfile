# From the top of the repository:
#   docker build -f deploy/Dockerfile -t windlass:0.2.0 .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin windlass \
    && scripts/image-files target/release/windlass /image

# scripts/image reads this stage too, so keep each instruction on one line.
FROM scratch
COPY --from=build /image /
# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
LABEL org.opencontainers.image.title="Windlass"
LABEL org.opencontainers.image.description="Runs Kubernetes controllers as sandboxed WebAssembly components"
LABEL org.opencontainers.image.licenses="Apache-2.0"
ENV PATH=/usr/local/bin
ENV WINDLASS_LISTEN=:8080
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/windlass"]
CMD ["run"]

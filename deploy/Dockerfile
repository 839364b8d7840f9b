# From the top of the repository:
#   docker build -f deploy/Dockerfile -t windlass:0.1.0 .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin windlass \
    && cp target/release/windlass /windlass

# The C runtime and CA certificates; no shell and no package manager.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /windlass /usr/local/bin/windlass
# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
ENV WINDLASS_LISTEN=:8080
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/windlass"]
CMD ["run"]

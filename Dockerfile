FROM rust:1.95-slim-bookworm AS build
WORKDIR /src
COPY . .
# Linked statically, so that the image needs no operating system.
RUN cargo rustc --locked --release --bin deconflict -- -C target-feature=+crt-static

FROM scratch
LABEL org.opencontainers.image.title="deconflict" \
      org.opencontainers.image.licenses="Apache-2.0"
# For a kubeconfig whose API server has a certificate from a public authority.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /src/target/release/deconflict /
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/deconflict"]
CMD ["serve"]

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 secondread
COPY --from=build /usr/local/bin/secondread /usr/local/bin/secondread
USER 10001
WORKDIR /home/secondread
EXPOSE 8470
ENTRYPOINT ["secondread"]
CMD ["serve", "--listen", "0.0.0.0:8470"]

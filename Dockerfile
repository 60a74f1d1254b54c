FROM rust:1.95-bookworm AS build
WORKDIR /source
# The whole workspace, with the `kernels` crate.
COPY . .
RUN cargo install --locked --path . --root /usr/local

FROM debian:bookworm-slim
# A new volume takes its owner from the folder that it covers.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 secondread \
    && install --directory --owner=10001 /models
COPY --from=build /usr/local/bin/secondread /usr/local/bin/secondread
USER 10001
WORKDIR /home/secondread
ENV HF_HOME=/models
VOLUME /models
EXPOSE 8470
ENTRYPOINT ["secondread"]
CMD ["serve", "--listen", "0.0.0.0:8470"]

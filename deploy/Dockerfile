# The image of `ferro serve`. From the repository's root:
#   docker build -f deploy/Dockerfile --build-arg SPARK_IMAGE=IMAGE -t ferro .

# The release that the jobs run. ferro reads its jars, and needs no Java.
ARG SPARK_IMAGE
FROM ${SPARK_IMAGE} AS spark

FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package ferro-spark

FROM debian:bookworm-slim
# The user of Spark's own images, whose name becomes each driver's SPARK_USER.
RUN useradd --system --uid 185 --no-create-home spark
COPY --from=spark /opt/spark/jars /opt/spark/jars
COPY --from=build /source/target/release/ferro /usr/local/bin/ferro
ENV SPARK_HOME=/opt/spark
USER 185
ENTRYPOINT ["ferro", "serve"]

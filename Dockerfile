# docker build --tag fairfundus .                             runs on the CPU
# docker build --tag fairfundus --build-arg DEVICE=cuda .     also on an NVIDIA GPU, with `docker run --gpus all`
FROM python:3.14-slim AS build
ARG DEVICE=cpu
# glaucoma-1 is in the package. These are exported into the image, for --model clip-b16 and for /embed.
ARG MODELS="clip-b16 dinov2-small"
ENV FAIRFUNDUS_CACHE=/opt/models PIP_NO_CACHE_DIR=1
COPY . /source
RUN /source/docker/install.sh /source /opt/fairfundus "$DEVICE" $MODELS

FROM python:3.14-slim
RUN useradd --uid 10001 --create-home fairfundus && install --directory --owner fairfundus --mode 700 /data
COPY --from=build /opt/fairfundus /opt/fairfundus
COPY --from=build /opt/models /opt/models
ENV PATH=/opt/fairfundus/bin:$PATH \
    FAIRFUNDUS_CACHE=/opt/models \
    FAIRFUNDUS_HOME=/data \
    FAIRFUNDUS_ACCESS_LOG=/dev/stdout \
    HF_HUB_OFFLINE=1 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=10)"]
ENTRYPOINT ["fairfundus"]
CMD ["serve", "--host", "0.0.0.0"]

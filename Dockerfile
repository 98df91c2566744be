# Any image with Python 3.14 or 3.15 and its venv module.
ARG BASE_IMAGE=python:3.14-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY core core
COPY service service
COPY src src
ARG EXTRAS=postgres
RUN python3 -m venv /opt/logitd \
    && /opt/logitd/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM ${BASE_IMAGE}
RUN useradd --uid 10001 --create-home logitd && install -d -o logitd /data
COPY --from=build /opt/logitd /opt/logitd
ENV PATH=/opt/logitd/bin:$PATH \
    LOGITD_HOST=0.0.0.0 \
    LOGITD_PORT=8000 \
    LOGITD_STORE=sqlite:////data/models.db
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=15s CMD ["logitd", "health"]
CMD ["logitd", "serve"]

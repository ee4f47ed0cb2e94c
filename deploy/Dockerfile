# The orchestrator. In a checkout, after `npm ci`: docker build --file deploy/Dockerfile --tag edgetide .
ARG BASE=node:24-bookworm-slim
FROM $BASE

WORKDIR /opt/edgetide
COPY package.json package-lock.json ./
# No dependency needs its install script, and this package's own would build it again.
RUN npm ci --omit=dev --ignore-scripts --no-audit --no-fund --no-update-notifier --cache /tmp/npm \
  && rm -rf /tmp/npm
COPY . .
# A checkout that was made under a strict umask would be closed to the user below.
RUN { test -x dist/cli/bin.js || { echo 'There is no build. Run `npm ci` in the checkout first.' >&2; exit 1; }; } \
  && chmod -R a+rX dist examples own-predictors resources evaluation settings.js package.json \
  && ln -s /opt/edgetide/dist/cli/bin.js /usr/local/bin/edgetide \
  && mkdir -m 700 /data && chown 1000:1000 /data

USER 1000:1000
# npm, which the palette runs, keeps its cache in HOME.
ENV EDGETIDE_DATA_DIR=/data HOME=/data
VOLUME /data
EXPOSE 1880 5300/tcp 5300/udp
HEALTHCHECK --start-period=30s CMD ["edgetide", "status"]
ENTRYPOINT ["edgetide"]
CMD ["start", "--json", "--address", "0.0.0.0", "--tls", "--dns-address", "0.0.0.0"]

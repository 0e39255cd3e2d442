# One image for every role. From the repository's root: docker build -f docker/Dockerfile -t millrace:0.1.0 .
# DuckDB's native library needs glibc.
ARG NODE_IMAGE=node:24-trixie-slim

FROM ${NODE_IMAGE} AS manifest
WORKDIR /app
COPY package.json package-lock.json .npmrc ./

# No package needs its install script, so there is no compiler here and nothing reports the install.
FROM manifest AS dependencies
# The drivers that npm installs only on request become dependencies, in the versions of the lockfile.
RUN npm install --omit=dev --ignore-scripts --save-prod \
  $(node -p "const { peerDependencies: peers, devDependencies: pins } = require('./package.json'); \
    Object.keys(peers).filter((name) => pins[name]).map((name) => name + '@' + pins[name]).join(' ')")

FROM manifest AS build
RUN npm ci --include=dev --ignore-scripts
COPY tsconfig.base.json tsconfig.build.json ./
COPY apps apps
COPY libs libs
COPY scripts scripts
COPY services services
RUN npm run build

FROM ${NODE_IMAGE}
LABEL org.opencontainers.image.title="Millrace" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=dependencies /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY package.json LICENSE /app/
COPY apps/cli/bin /app/apps/cli/bin
RUN chmod 755 /app/apps/cli/bin/millrace.js \
  && ln -s /app/apps/cli/bin/millrace.js /usr/local/bin/millrace \
  && install -d -o 1000 -g 1000 /data /var/lib/millrace/tokens
# The AWS SDK fails without HOME under a user id that the image does not know.
ENV NODE_ENV=production HOME=/home/node MILLRACE_HOST=0.0.0.0 MILLRACE_PORT=8080
# By number, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /data
EXPOSE 8080
ENTRYPOINT ["millrace"]
CMD ["serve"]

# docs/deployment.md explains these. An installation needs `existingSecret` and `staging.url`, or else `trial.enabled`.

image:
  # Build docker/Dockerfile and push it to a registry of your own.
  repository: millrace
  # By default the chart's appVersion.
  tag: ''
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

fullnameOverride: ''
commonLabels: {}

# A Secret whose keys are named like the variables.
#   Required: MILLRACE_DATABASE_URL, MILLRACE_REDIS_URL, MILLRACE_SECRET_KEY, MILLRACE_API_TOKEN
#   Optional: AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, MILLRACE_OLD_SECRET_KEYS, MILLRACE_WEBHOOK_SECRET
existingSecret: ''
# Any variable from a key of another Secret, such as MILLRACE_DATABASE_URL: { name: postgres-app, key: uri }
secretRefs: {}

staging:
  # s3://bucket/prefix
  url: ''
  region: ''
  # For a server other than Amazon's.
  endpoint: ''

# Other settings for every role, such as MILLRACE_LEASE_SECONDS: 30 or OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}

orchestrator:
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 384Mi }
    limits: { memory: 1Gi }
  # The most that /tmp may hold. The pod is evicted beyond it.
  scratchSize: 10Gi
  disruptionBudget: { enabled: true, maxUnavailable: 1 }
  env: {}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # By default a role's pods prefer different nodes.
  topologySpreadConstraints: []
  priorityClassName: ''

extractor:
  replicas: 2
  # Jobs at once in each pod.
  concurrency: 4
  # How long running jobs may go on in a pod that is told to stop.
  drainSeconds: 120
  autoscaling:
    # none; keda or hpa, on queue depth; or hpa-cpu.
    type: none
    # Only keda can go to 0.
    minReplicas: 1
    maxReplicas: 10
    scaleDownSeconds: 300
    # For hpa-cpu, in percent of the request.
    cpuPercent: 80
  resources:
    requests: { cpu: 500m, memory: 512Mi }
    limits: { memory: 2Gi }
  scratchSize: 20Gi
  disruptionBudget: { enabled: true, maxUnavailable: 1 }
  env: {}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ''

loader:
  replicas: 1
  concurrency: 4
  drainSeconds: 120
  autoscaling:
    type: none
    minReplicas: 1
    maxReplicas: 4
    scaleDownSeconds: 300
    cpuPercent: 80
  # /data/targets, the only place for DuckDB targets and local file targets. It needs exactly one loader.
  volume:
    enabled: false
    # The other roles read it too, so that it can be a source. All pods then run on one node.
    shared: false
    # Otherwise the chart makes a claim, which stays when the release is uninstalled.
    existingClaim: ''
    size: 50Gi
    storageClass: ''
    accessMode: ReadWriteOnce
  resources:
    requests: { cpu: 500m, memory: 512Mi }
    limits: { memory: 2Gi }
  scratchSize: 20Gi
  disruptionBudget: { enabled: true, maxUnavailable: 1 }
  env: {}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ''

# /data/sources, read-only in every role: a claim that many nodes can mount.
sourceFiles:
  existingClaim: ''
  # The https:// addresses at or below which file sources may be fetched.
  urls: []

# Where the roles keep OAuth refresh tokens that a service rotates: a claim that many nodes can mount and write.
rotatedTokens:
  existingClaim: ''

# A Job that runs `millrace migrate` before an install or upgrade changes anything.
migrations:
  enabled: true
  timeoutSeconds: 240
  podAnnotations: {}

serviceAccount:
  create: true
  name: ''
  # Such as the role that may use the staging bucket.
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }

# Modules with more connectors, which every role loads: packages in the image, or paths such as /app/plugins/helpdesk.mjs.
plugins: []

# For every role, such as a certificate that NODE_EXTRA_CA_CERTS names. Connections cannot reach these.
extraVolumes: []
extraVolumeMounts: []

service:
  type: ClusterIP
  port: 8080
  annotations: {}

# Routes the console, /api and /docs, and not the probes or /metrics.
ingress:
  enabled: false
  className: ''
  host: ''
  tlsSecret: ''
  annotations: {}

networkPolicy:
  enabled: false
  # Peers that may call the API, such as the ingress controller and your scheduler.
  apiFrom: []
  # Peers that may scrape every role.
  metricsFrom: []
  # With any rule here, the roles reach only these, DNS and the trial's servers. With none they reach anything.
  # The rules hold for every role, since loaders read the sources of followed and compared mappings.
  egress: []

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: { enabled: false, interval: 15s, labels: {} }
  prometheusRule: { enabled: false, labels: {} }
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: { grafana_dashboard: '1' }
    annotations: {}

keda:
  # The Prometheus that scrapes this release, such as http://prometheus-operated.monitoring:9090
  prometheusUrl: ''
  # The labels of this release's orchestrators there. By default those that the ServiceMonitor gives.
  selector: ''
  # A TriggerAuthentication, and its kind of login: bearer, basic or tls.
  authenticationRef: ''
  authModes: bearer

# One PostgreSQL, Redis and SeaweedFS with generated secrets, without TLS or backups. Uninstalling deletes their data.
trial:
  enabled: false
  storageClass: ''
  postgres: { image: 'postgres:18', size: 5Gi }
  redis: { image: 'redis:8' }
  s3: { image: 'chrislusf/seaweedfs:4.18', size: 20Gi }

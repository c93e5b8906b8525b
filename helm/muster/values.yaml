# docs/deploy.md takes you through these.

image:
  # The `coordinator` target of deploy/Containerfile, wherever you have pushed it.
  repository: muster
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []
logFormat: json

coordinator:
  # More than one needs `database`, and storage that they can all write.
  replicas: 1
  database:
    # A Secret that holds a postgresql:// URL. Without one the database is SQLite, in `storage`.
    existingSecret: ""
    key: url
  storage:
    size: 100Gi
    storageClassName: ""
    existingClaim: ""
  cacheGiB: 50
  retention: 90d
  leaseTimeout: 30s
  allowSimulated: false
  # Where browsers find port 7472, for the links that clients print.
  webUrl: ""
  resources:
    requests: { cpu: 500m, memory: 512Mi }
  nodeSelector: {}
  tolerations: []

service:
  type: ClusterIP
  annotations: {}

tls:
  # With tls.crt, tls.key and ca.crt. Without it they are generated, and kept through upgrades.
  existingSecret: ""
  # Further DNS names of a generated certificate.
  names: []

auth:
  # With a key for each token, `worker` and `test`. Without it they are generated, and kept.
  existingSecret: ""
  # As [token.NAME] and [oidc.NAME] in docs/security.md.
  tokens:
    ci: { role: client }
    main: { role: client, trust: [events, labels] }
    admin: { role: admin }
  oidc: {}

# The main branch of every project, but for those in `projects`, as in
# { example.com/team/lib: { main_branch: master } }.
mainBranch: main
projects: {}

# As [pool.NAME] in docs/configuration.md. Each pool of workers is one too.
policy:
  rocm:
    hardware: rocm
    allow:
      - { event: push, main_branch: true }

# What a pool does not say.
poolDefaults:
  enabled: true
  replicas: 1
  # Your own image, into which muster is copied. The default is muster's own, which has no Python.
  image: ""
  # Where muster is copied from. The targets `cuda` and `rocm` also hold the kernels that check GPUs.
  musterImage: ""
  # GPUs of `gpuResource`, or else CPU slots.
  slots: 1
  gpuResource: ""
  simulate: ""
  # Tests share the cores of the limit or, without one, of the request.
  resources:
    requests: { cpu: "1", memory: 2Gi }
  # A pool's own nodeSelector replaces its defaultNodeSelector. Helm would merge two of one name.
  nodeSelector: {}
  tolerations: []
  runtimeClassName: ""
  supplementalGroups: []
  shmSize: 8Gi
  cacheGiB: 100
  # Any volume source. The default is an emptyDir.
  cacheVolume: {}
  # For running tests, when a pod is stopped. It should be the longest test's time-out.
  drainSeconds: 600
  # The worker runs as root with a few capabilities, so that tests can run as users who cannot read
  # its token, or write to main's caches.
  separateUsers: false
  env: []
  args: []
  minReplicas: 0
  maxReplicas: 8

pools:
  cpu:
    hardware: cpu
    slots: 4
    shmSize: 1Gi
    resources:
      requests: { cpu: "4", memory: 8Gi }
  h100:
    enabled: false
    hardware: h100
    gpuResource: nvidia.com/gpu
    defaultNodeSelector: { nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3 }
    tolerations:
      - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
    resources:
      requests: { cpu: "8", memory: 64Gi }
  mi300:
    enabled: false
    hardware: mi300
    gpuResource: amd.com/gpu
    defaultNodeSelector: { amd.com/gpu.device-id: 74a1 }
    tolerations:
      - { key: amd.com/gpu, operator: Exists, effect: NoSchedule }
    # `video`, and the usual numbers of `render`, which owns /dev/kfd. If your nodes have another,
    # the worker's log gives it.
    supplementalGroups: [44, 104, 105, 109, 110, 993]
    resources:
      requests: { cpu: "8", memory: 64Gi }

networkPolicy:
  enabled: true
  # Peers that may reach the API and the pages, and the metrics. Empty admits any.
  clients: []
  scrapers: []
  # Tests may reach the coordinator, DNS, and any public address; and whatever these rules add.
  workerEgress: []

monitoring:
  # These need the Prometheus operator.
  monitors: false
  alerts: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  labels: {}

autoscaling:
  # With KEDA, from each pool's minReplicas to its maxReplicas.
  enabled: false
  prometheusUrl: ""
  cooldownSeconds: 600

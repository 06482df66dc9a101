# A Dask cluster for texture-core. It needs your image, a ReadWriteMany claim named `archive` that
# holds job.toml and the images, and the keys from make-keys.sh:
#   kubectl create secret generic texture-core-keys --from-file=keys --from-file=keys/config/texture-core
# `fsGroup` lets the pods read the keys. Some storage drivers also change the group of the files in
# `archive` for it; with those, put the images in a claim of their own and mount it read-only.
apiVersion: v1
kind: ConfigMap
metadata: {name: texture-core}
data:
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "true"
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /keys/ca.crt
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /keys/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /keys/tls.key
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /keys/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /keys/tls.key
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /keys/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /keys/tls.key
---
apiVersion: v1
kind: Service
metadata: {name: scheduler}
spec:
  type: ClusterIP
  selector: {app: texture-core, role: scheduler}
  ports: [{name: tls, port: 8786}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: texture-core}
spec:
  podSelector: {matchLabels: {app: texture-core}}
  policyTypes: [Ingress]
  ingress: [{from: [{podSelector: {matchLabels: {app: texture-core}}}]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: texture-core-scheduler}
spec:
  replicas: 1
  selector: {matchLabels: {app: texture-core, role: scheduler}}
  template:
    metadata: {labels: {app: texture-core, role: scheduler}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: scheduler
          image: texture-core:0.1.0
          command: [dask, scheduler, --host, "tls://$(POD_IP):8786", --dashboard-address, "127.0.0.1:8787"]
          env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
          envFrom: [{configMapRef: {name: texture-core}}]
          resources: {requests: {cpu: 500m, memory: 1Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: keys, mountPath: /keys, readOnly: true}]
      volumes: [{name: keys, secret: {secretName: texture-core-keys, defaultMode: 288}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: texture-core-workers}
spec:
  replicas: 8
  selector: {matchLabels: {app: texture-core, role: worker}}
  template:
    metadata: {labels: {app: texture-core, role: worker}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: worker
          image: texture-core:0.1.0
          # The memory limit is below the pod's, so that an image that needs too much is caught and
          # listed before Kubernetes kills the pod.
          command: [dask, worker, "tls://scheduler:8786", --nthreads, "1", --memory-limit, 2GiB,
                    --no-dashboard, --dashboard-address, "127.0.0.1:0"]
          envFrom: [{configMapRef: {name: texture-core}}]
          resources: {requests: {cpu: "1", memory: 2Gi}, limits: {memory: 3Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: archive, mountPath: /data}
      volumes:
        - {name: keys, secret: {secretName: texture-core-keys, defaultMode: 288}}
        - {name: archive, persistentVolumeClaim: {claimName: archive}}

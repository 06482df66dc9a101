# Re-index every night on the cluster of cluster.yaml, then reclaim space with `gc`.
apiVersion: batch/v1
kind: CronJob
metadata: {name: texture-core-nightly}
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2  # a retry goes on from the finished batches
      podFailurePolicy:
        # A retry cannot mend a bad job file (2), or a new model that was held back (4).
        rules: [{action: FailJob, onExitCodes: {operator: In, values: [2, 4]}}]
      template:
        metadata: {labels: {app: texture-core, role: driver}}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          terminationGracePeriodSeconds: 120  # to publish finished work after SIGTERM
          securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
          containers:
            - name: run
              image: texture-core:0.1.0
              # Unreadable files (exit status 3) are listed in the store, and are no reason to retry.
              command: [texture-core-nightly, /data/job.toml, --scheduler, "tls://scheduler:8786", --allow-unreadable]
              env:
                - name: TEXTURE_CORE_PATIENT_KEY
                  valueFrom: {secretKeyRef: {name: texture-core-keys, key: patient.key}}
              envFrom: [{configMapRef: {name: texture-core}}]
              resources: {requests: {cpu: "2", memory: 4Gi}}
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              volumeMounts:
                - {name: keys, mountPath: /keys, readOnly: true}
                - {name: archive, mountPath: /data}
          volumes:
            - {name: keys, secret: {secretName: texture-core-keys, defaultMode: 288}}
            - {name: archive, persistentVolumeClaim: {claimName: archive}}

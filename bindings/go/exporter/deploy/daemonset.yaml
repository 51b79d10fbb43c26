# SPDX-License-Identifier: MIT
# Set the image and the collector's address. The namespace must allow hostPID and these capabilities.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: perfattach-exporter
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: perfattach-exporter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: perfattach-exporter}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: exporter
          image: perfattach-exporter
          args: [-push=otlp, -profile=none, -root=/host/cgroup]
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - {name: OTEL_RESOURCE_ATTRIBUTES, value: "k8s.node.name=$(NODE)"}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://otel-collector:4318"}
          securityContext:
            # Kubernetes gives added capabilities to no other user.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # The default profile denies reading the procfs of processes that do not have it.
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add: [BPF, DAC_READ_SEARCH, PERFMON, SYSLOG, SYS_PTRACE]
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 384Mi}
          volumeMounts:
            - {name: cgroup, mountPath: /host/cgroup, readOnly: true}
      volumes:
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}

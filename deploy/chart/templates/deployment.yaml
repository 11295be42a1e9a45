{{- if not .Values.enabled }}
{{- fail "`enabled` is for a parent chart, whose dependency needs `condition: deconflict.enabled`" }}
{{- end }}
{{- $tlsSecret := include "deconflict.tlsSecret" . }}
{{- $clientCA := .Values.tls.clientCA -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "deconflict.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.hostNetwork }}
    # An extra pod would need an extra node, for its ports.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "deconflict.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "deconflict.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "deconflict.serviceAccount" . | quote }}
      # The Service would add DECONFLICT_* variables, which is how flags are set.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with include "deconflict.imagePullSecrets" . }}
      imagePullSecrets:
        {{- . | nindent 8 }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "deconflict.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: deconflict
          image: {{ include "deconflict.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --namespace={{ .Release.Namespace }}
            - --listen={{ .Values.ipv6 | ternary "[::]" "0.0.0.0" }}:{{ .Values.ports.https }}
            - --admin-listen={{ .Values.ipv6 | ternary "[::]" "0.0.0.0" }}:{{ .Values.ports.admin }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- if $tlsSecret }}
            - --tls-cert=/etc/deconflict/tls/tls.crt
            - --tls-key=/etc/deconflict/tls/tls.key
            {{- with .Values.tls.caKey }}
            - {{ print "--ca-bundle=/etc/deconflict/tls/" . | quote }}
            {{- end }}
            {{- end }}
            {{- if $clientCA.configMapName }}
            - {{ print "--client-ca=/etc/deconflict/client-ca/" $clientCA.key | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: https, containerPort: {{ .Values.ports.https }}}
            - {name: admin, containerPort: {{ .Values.ports.admin }}}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          {{- if or $tlsSecret $clientCA.configMapName .Values.extraVolumeMounts }}
          volumeMounts:
            {{- if $tlsSecret }}
            - {name: tls, mountPath: /etc/deconflict/tls, readOnly: true}
            {{- end }}
            {{- if $clientCA.configMapName }}
            - {name: client-ca, mountPath: /etc/deconflict/client-ca, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
      {{- if or $tlsSecret $clientCA.configMapName .Values.extraVolumes }}
      volumes:
        {{- with $tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with $clientCA.configMapName }}
        - name: client-ca
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}

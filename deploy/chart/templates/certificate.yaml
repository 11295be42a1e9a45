{{- with .Values.tls.certManager.issuerRef -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "deconflict.metadata" $ | nindent 2 }}
spec:
  secretName: {{ include "deconflict.tlsSecret" $ | quote }}
  dnsNames: [deconflict.{{ $.Release.Namespace }}.svc]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef:
    {{- toYaml . | nindent 4 }}
{{- end }}

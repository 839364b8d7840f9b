# The saved signatures are from `sign-blob` of cosign 2.6 and 3.0, and then from `sign` of each.
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample.grants
data:
  grants.yaml: |
    signers:
    - publicKey: |
        -----BEGIN PUBLIC KEY-----
        MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE+xS7Pn8l5jiib13sO1tizbDgagrB
        BiatCB8p9wF9RI7YKGFLqi7Gay1fB57SRn0ECUV1x8sxw98Jfznrdd9oJw==
        -----END PUBLIC KEY-----
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample.saved-chunk.7ffac590ba451a36a7d1
  labels: {windlass.dev/saved-chunk-of: sample}
  annotations: {windlass.dev/format: "1"}
immutable: true
binaryData:
  chunk: H4sIAAAAAAACA0vOT0kFAJgwFXcEAAAA
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample.saved.1
  labels: {windlass.dev/saved-for: sample}
immutable: true
data:
  active.yaml: ""
  record.json: |
    {
      "format": 1,
      "active": {
        "digest": "sha256:aeaf0cfae4f9179d172616d76bce809b84a415a9dd6b9eae3552939ded263504",
        "component": "sha256:5694d08a2e53ffcae0c3103e5ad6f6076abd960eb1f8a56577040bc1028f702b",
        "chunks": [
          "sample.saved-chunk.7ffac590ba451a36a7d1"
        ],
        "manifest": {
          "name": "sample",
          "version": "code",
          "uses": [
            {
              "apiVersion": "v1",
              "kind": "Service",
              "plural": "services",
              "access": [
                "read"
              ]
            }
          ]
        },
        "signatures": [
          {
            "bundle": {
              "base64Signature": "MEYCIQDV9CvuU+ithH8CEplqm0T0UE5MHg5ir4SFNIWk+JNLIQIhAMdy9x9A55bd0SRo87kR8JlF790pFOOTFK6U9vmKQmmZ"
            }
          },
          {
            "bundle": {
              "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
              "verificationMaterial": {
                "publicKey": {
                  "hint": "P8sfnfOEaYa2GLacrdfKnXIj/Q1nwKSGXvXTZhRMfDo="
                }
              },
              "messageSignature": {
                "messageDigest": {
                  "algorithm": "SHA2_256",
                  "digest": "VpTQii5T/8rgwxA+Wtb2B2q9lg6x+KVldwQLwQKPcCs="
                },
                "signature": "MEUCIELzkUX1/mlSNNWeHIfWkTzKLnLtdRP37g9w1+fJM2NBAiEAvF8MqhfzuuUPJBnmF3DlL6T2ZWgNCCUcNuQBiiBgvmM="
              }
            }
          },
          {
            "bundle": {
              "base64Signature": "MEUCIQDk74+jlf8ebwPDigwNldjiSlSDXK1pSjvHgW1F7dmriQIgaHEL8CmyIl8+9Dq2ALeZg5netcIYERlMTBJBrDnAPt4="
            },
            "payload": "{\"critical\":{\"identity\":{\"docker-reference\":\"127.0.0.1:15731/r1\"},\"image\":{\"docker-manifest-digest\":\"sha256:db5a2222d2b2f520477270aa8029185b2b9b16de5b53a55aa5decfc8040f29b1\"},\"type\":\"cosign container image signature\"},\"optional\":null}",
            "manifests": [
              "{\"schemaVersion\":2,\"mediaType\":\"application/vnd.oci.image.manifest.v1+json\",\"artifactType\":\"application/vnd.unknown.artifact.v1\",\"config\":{\"mediaType\":\"application/vnd.oci.empty.v1+json\",\"digest\":\"sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a\",\"size\":2,\"data\":\"e30=\"},\"layers\":[{\"mediaType\":\"application/wasm\",\"digest\":\"sha256:5694d08a2e53ffcae0c3103e5ad6f6076abd960eb1f8a56577040bc1028f702b\",\"size\":4,\"annotations\":{\"org.opencontainers.image.title\":\"blob\"}}],\"annotations\":{\"org.opencontainers.image.created\":\"2026-12-30T00:00:53Z\"}}"
            ]
          },
          {
            "bundle": {
              "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
              "verificationMaterial": {
                "publicKey": {
                  "hint": "P8sfnfOEaYa2GLacrdfKnXIj/Q1nwKSGXvXTZhRMfDo="
                }
              },
              "dsseEnvelope": {
                "payload": "eyJfdHlwZSI6Imh0dHBzOi8vaW4tdG90by5pby9TdGF0ZW1lbnQvdjEiLCAic3ViamVjdCI6W3siZGlnZXN0Ijp7InNoYTI1NiI6ImY2MDUzZjc2ZTFiNjQ2OWViNWE3NzI2ZDE1OTQyOGY2NTE3ODFhMWEzMDFiMzM2YjExMjQxOTdmOWM2NzA2NDkifSwgImFubm90YXRpb25zIjp7fX1dLCAicHJlZGljYXRlVHlwZSI6Imh0dHBzOi8vc2lnc3RvcmUuZGV2L2Nvc2lnbi9zaWduL3YxIn0=",
                "payloadType": "application/vnd.in-toto+json",
                "signatures": [
                  {
                    "sig": "MEYCIQCq6cFy5yKULGIF/EKY7PsBoCwgvLNd0FIgH5JAzwBjyAIhALFqHGb77T1DmLIXgZTCuZCW03eFJkYxTVoAsthM2U/0"
                  }
                ]
              }
            },
            "manifests": [
              "{\"schemaVersion\":2,\"mediaType\":\"application/vnd.oci.image.manifest.v1+json\",\"artifactType\":\"application/vnd.unknown.artifact.v1\",\"config\":{\"mediaType\":\"application/vnd.oci.empty.v1+json\",\"digest\":\"sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a\",\"size\":2,\"data\":\"e30=\"},\"layers\":[{\"mediaType\":\"application/wasm\",\"digest\":\"sha256:5694d08a2e53ffcae0c3103e5ad6f6076abd960eb1f8a56577040bc1028f702b\",\"size\":4,\"annotations\":{\"org.opencontainers.image.title\":\"blob\"}}],\"annotations\":{\"org.opencontainers.image.created\":\"2026-12-30T00:00:55Z\"}}"
            ]
          }
        ],
        "since": 1798000060000
      },
      "paused": false,
      "removed": false
    }
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample
  labels: {windlass.dev/plugin: "true"}
data:
  plugin.sig: |
    {"base64Signature":"MEYCIQDV9CvuU+ithH8CEplqm0T0UE5MHg5ir4SFNIWk+JNLIQIhAMdy9x9A55bd0SRo87kR8JlF790pFOOTFK6U9vmKQmmZ"}
    {"mediaType":"application/vnd.dev.sigstore.bundle.v0.3+json","verificationMaterial":{"publicKey":{"hint":"P8sfnfOEaYa2GLacrdfKnXIj/Q1nwKSGXvXTZhRMfDo="}},"messageSignature":{"messageDigest":{"algorithm":"SHA2_256","digest":"VpTQii5T/8rgwxA+Wtb2B2q9lg6x+KVldwQLwQKPcCs="},"signature":"MEUCIELzkUX1/mlSNNWeHIfWkTzKLnLtdRP37g9w1+fJM2NBAiEAvF8MqhfzuuUPJBnmF3DlL6T2ZWgNCCUcNuQBiiBgvmM="}}
binaryData:
  plugin.wasm.gz: H4sIAAAAAAACA0vOT0kFAJgwFXcEAAAA

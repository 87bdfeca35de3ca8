# An image with the static binary, CA roots and nothing else. See docs/docker.md.

ARG BUILD_IMAGE=docker.io/library/golang:1.26.8

# The builder is native and Go cross-compiles, so any --platform builds without an emulator.
# Older Podman and buildah do not set the variable, and call their own platform "local".
FROM --platform=${BUILDPLATFORM:-local} $BUILD_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download

COPY openapi.go openapi.yaml rules.go ./
COPY cmd cmd
COPY internal internal
COPY sdk/go sdk/go
COPY sdk/node/src sdk/node/src
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -ldflags='-s -w' -o /image/usr/local/bin/voidkeys ./cmd/voidkeys

# RDS's authorities are in no system's list of roots. The source is a URL, or a file beside this one.
ARG RDS_BUNDLE=https://truststore.pki.rds.amazonaws.com/global/global-bundle.pem
ADD $RDS_BUNDLE /image/etc/ssl/certs/rds-global-bundle.pem

# A new volume takes the owner and mode of the folder that it covers.
WORKDIR /image
RUN grep -q 'BEGIN CERTIFICATE' etc/ssl/certs/rds-global-bundle.pem \
 && cp /etc/ssl/certs/ca-certificates.crt etc/ssl/certs/ \
 && mkdir etc/ssl/trusted \
 && ln -s ../certs/ca-certificates.crt etc/ssl/trusted/ \
 && echo 'voidkeys:x:65532:65532::/nonexistent:/sbin/nologin' >etc/passwd \
 && echo 'voidkeys:x:65532:' >etc/group \
 && chmod -R a+rX . \
 && mkdir -m 700 data \
 && mkdir -m 1777 tmp \
 && chown 65532:65532 data tmp

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
ENV PATH=/usr/local/bin VOIDKEYS_DATA_DIR=/data VOIDKEYS_LISTEN=:8080
# Go trusts every file in this folder. Its default, /etc/ssl/certs, holds RDS's authorities, which are for the database alone.
ENV SSL_CERT_DIR=/etc/ssl/trusted
# "keys --backup" works in /tmp, which must stay writable under a read-only root.
VOLUME ["/data", "/tmp"]
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s CMD ["/usr/local/bin/voidkeys", "health"]
ENTRYPOINT ["/usr/local/bin/voidkeys"]
CMD ["serve"]

# `make image-archive` writes the same image with no Docker.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=v0.1.0-dev
RUN make image-root ARCH=$TARGETARCH VERSION=$VERSION

FROM scratch
COPY --from=build /src/dist/root/ /
ENV PATH=/
USER 65532:65532
EXPOSE 5672 15672
ENTRYPOINT ["/warren"]

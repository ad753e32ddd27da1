# LocalStack, for `AWS_ENDPOINT_URL=http://127.0.0.1:4566 npm run test:localstack`. See docs/testing.md.
services:
  localstack:
    image: localstack/localstack
    ports:
      - "127.0.0.1:4566:4566"
    environment:
      LOCALSTACK_AUTH_TOKEN: ${LOCALSTACK_AUTH_TOKEN:?LocalStack's images need a token from its website}
      # The functions are declared as arm64, but their bundles hold no native code.
      LAMBDA_IGNORE_ARCHITECTURE: "1"
      DISABLE_EVENTS: "1"
    volumes:
      # LocalStack runs each function in a container of its own.
      - /var/run/docker.sock:/var/run/docker.sock

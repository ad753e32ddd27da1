// Loaded before every test, and inherited by child processes, so that nothing can reach a real account.
for (const name of ["AWS_PROFILE", "AWS_SESSION_TOKEN"]) delete process.env[name];

Object.assign(process.env, {
  AWS_ACCESS_KEY_ID: "test",
  AWS_SECRET_ACCESS_KEY: "test",
  AWS_REGION: "us-east-1",
  AWS_ENDPOINT_URL: "http://127.0.0.1:9",
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_CONFIG_FILE: "/dev/null",
  AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
  CDK_DISABLE_CLI_TELEMETRY: "true",
  CDK_DISABLE_VERSION_CHECK: "1",
  CDK_NOTICES: "false",
  CDK_DOCKER: "/bin/false",
});

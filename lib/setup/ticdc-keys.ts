/** Keys of TiCDC's changefeed file and sink URIs. Those that a sink here does not take get a warning, not an error. */
export const TICDC_KEYS: ReadonlySet<string> = new Set(
  `
  active-active-progress-interval active-active-sync-stats-interval bdr-mode changefeed-error-stuck-duration
  check-gc-safe-point enable-active-active enable-old-value enable-sync-point enable-table-monitor
  event-collector-batch-bytes event-collector-batch-count force-replicate ignore-ineligible-table ignore-txn-start-ts
  memory-quota performance-mode sql-mode sync-point-interval sync-point-retention

  advance-timeout-in-sec enable-kafka-sink-v2 encoder-concurrency schema-registry send-all-bootstrap-at-start
  send-bootstrap-in-msg-count send-bootstrap-interval-in-sec send-bootstrap-to-all-partition spool-base-dir dispatchers

  auto-create-topic avro-bigint-unsigned-handling-mode avro-decimal-handling-mode avro-enable-watermark ca cert
  claim-check-raw-value claim-check-storage-uri dial-timeout enable-tls encoding-format insecure-skip-verify
  kafka-client-id kafka-version key large-message-handle-compression large-message-handle-option max-batch-size
  max-message-bytes partition-num read-timeout replication-factor required-acks sasl-gssapi-auth-type
  sasl-gssapi-disable-pafxfast sasl-gssapi-kerberos-config-path sasl-gssapi-keytab-path sasl-gssapi-password
  sasl-gssapi-realm sasl-gssapi-service-name sasl-gssapi-user sasl-mechanism sasl-oauth-audience sasl-oauth-client-id
  sasl-oauth-client-secret sasl-oauth-grant-type sasl-oauth-scopes sasl-oauth-token-url sasl-password sasl-user
  write-timeout

  auth-tls-certificate-path auth-tls-private-key-path authentication-token basic-password basic-user-name
  batching-max-messages batching-max-publish-delay compression-type connection-timeout operation-timeout
  pulsar-producer-cache-size pulsar-version send-timeout tls-certificate-file tls-key-file-path
  tls-trust-certs-file-path token-from-file

  batch-dml-enable cache-prep-stmts enable-batch-dml enable-cache-prepared-statement enable-ddl-ts
  enable-multi-statement max-multi-update-row max-multi-update-row-size max-txn-row multi-stmt-enable ssl-ca ssl-cert
  ssl-key tidb-txn-mode time-zone timeout
  `
    .trim()
    .split(/\s+/),
);

/** Tables of TiCDC's file in which nothing has a meaning here. */
export const TICDC_TABLES: readonly string[] = [
  "mounter",
  "scheduler",
  "integrity",
  "synced-status",
  "cyclic-replication",
  "consistent.memory-usage",
  "sink.open",
  "sink.integrity",
  "sink.kafka-config.glue-schema-registry-config",
  "sink.pulsar-config.oauth2",
];

/** The keys of `[consistent]` that tune TiCDC's own redo writer. */
export const TICDC_REDO_KEYS: readonly string[] = [
  "compression",
  "encoding-worker-num",
  "flush-concurrency",
  "flush-interval",
  "flush-worker-num",
  "max-log-size",
  "meta-flush-interval",
  "use-file-backend",
];

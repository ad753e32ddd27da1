/** The jobs that `tailrace run` is timed on. Keys other than the sink's and `needsTypes` describe the input. */
export const THROUGHPUT = {
  "canal-json to CSV": {},
  "canal-json to canal-json": { protocol: "canal-json", options: "&enable-tidb-extension=true" },
  "canal-json to Debezium": { protocol: "debezium", options: "&debezium-disable-schema=true" },
  "Debezium with schemas to CSV": { form: "debezium" },
  "Debezium without schemas to CSV": { form: "debezium-schemaless", needsTypes: true },
  "Maxwell to CSV": { form: "maxwell", needsTypes: true },
  "DMS to CSV": { form: "dms", needsTypes: true },
  "100 columns to CSV": { columns: 100, shareOfRows: 0.2 },
  "1,000 tables to CSV": { tables: 1000 },
};

export const FORMATS = {
  "CSV with gzip": { options: "&compression=gzip" },
  Parquet: { protocol: "parquet" },
  "Debezium with schemas": { protocol: "debezium" },
};

export const sinkOptions = ({ protocol = "csv", options = "" }) => `protocol=${protocol}${options}`;

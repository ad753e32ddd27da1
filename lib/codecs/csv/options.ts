export interface CsvOptions {
  readonly delimiter: string;
  /** One character, or empty. */
  readonly quote: string;
  readonly nullMarker: string;
  readonly includeCommitTs: boolean;
  readonly includeSeq: boolean;
  readonly outputOldValue: boolean;
  readonly header: boolean;
  readonly binaryEncoding: "base64" | "hex";
}

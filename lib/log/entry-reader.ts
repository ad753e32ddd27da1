import type { ByteReader } from "../base/bytes.ts";
import type { Change, DdlChange, Provenance, RowChange, Shape } from "../model/change.ts";
import { bytesOf, type Fields, type Origin, readFields, readOrigin } from "./body.ts";
import { type Entries, Flag } from "./entries.ts";

/** A record that could not be decoded, kept as it came. */
export interface Unreadable {
  readonly kind: "unreadable";
  readonly reason: string;
  readonly bytes: Buffer;
}

/** Reads entries by number, wherever their bodies are kept. */
export abstract class EntryReader {
  abstract readonly entries: Entries;
  abstract shape(entry: number): Shape;
  protected abstract body(entry: number): ByteReader;

  fields(entry: number): Fields {
    return readFields(this.body(entry));
  }

  origin(entry: number): Origin {
    const { bytes, offset } = this.body(entry);
    return readOrigin(bytes, offset);
  }

  row(entry: number): RowChange {
    const { first, second } = this.fields(entry);
    const kind = this.entries.kind(entry) as RowChange["kind"];
    return { kind, shape: this.shape(entry), before: first, after: second, ...this.provenance(entry) };
  }

  ddl(entry: number): DdlChange {
    const statement: Pick<DdlChange, "database" | "table" | "sql"> = JSON.parse(
      bytesOf(this.fields(entry).first).toString(),
    );
    return { kind: "ddl", ...statement, ...this.provenance(entry) };
  }

  unreadable(entry: number): Unreadable {
    const { first, second } = this.fields(entry);
    return { kind: "unreadable", reason: bytesOf(first).toString(), bytes: bytesOf(second) };
  }

  /** `undefined` for a record that carried nothing, such as a heartbeat. */
  read(entry: number): Change | Unreadable | undefined {
    const kind = this.entries.kind(entry);
    switch (kind) {
      case "empty":
        return undefined;
      case "unreadable":
        return this.unreadable(entry);
      case "ddl":
        return this.ddl(entry);
      case "definition":
        return { kind, shape: this.shape(entry), ...this.provenance(entry) };
      case "watermark":
        return { kind, ...this.provenance(entry), position: this.entries.position(entry) };
      default:
        return this.row(entry);
    }
  }

  private provenance(entry: number): Provenance {
    const { entries } = this;
    const transaction = entries.transaction(entry);
    return {
      position: entries.has(entry, Flag.positioned) ? entries.position(entry) : undefined,
      tso: entries.has(entry, Flag.tso),
      transaction: Number.isNaN(transaction) ? undefined : transaction,
      commitMs: entries.commitMs(entry),
      serverId: entries.serverId(entry),
      snapshot: entries.has(entry, Flag.snapshot),
    };
  }
}

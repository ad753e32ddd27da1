/** TiCDC's CSV. Values are copied from packed cells as bytes; only binary ones and far-off floats become strings. */
import type { ByteWriter } from "../../base/bytes.ts";
import { copyWords, Snippet } from "../../base/words.ts";
import { ABSENT, Cells, LITERAL, NULL, PLAIN, type Row } from "../../model/row.ts";
import type { RowEvent, TableVersion } from "../../schema/events.ts";
import { BARE, BINARY, FLOAT, STRING, UNTYPED } from "../field-styles.ts";
import { commitTsText, type LineEncoder } from "../lines.ts";
import type { CsvOptions } from "./options.ts";
import { type StringWriter, stringField, stringWriter } from "./strings.ts";
import { styleOf } from "./template.ts";
import { binaryText, exponentText, needsExponent } from "./values.ts";

/** A delimiter is written as a word, and two quotes may follow. */
const ROOM_PER_CELL = 8;
const DOUBLE_QUOTE = 0x22;
const JSON_NESTING = Buffer.from("[{");

const cells = new Cells();

/** The names of the columns that come before the table's own. */
export function csvMetaColumns(options: CsvOptions): string[] {
  return [
    "ticdc-meta$operation",
    "ticdc-meta$table",
    "ticdc-meta$schema",
    ...(options.includeCommitTs ? ["ticdc-meta$commit-ts"] : []),
    ...(options.outputOldValue ? ["ticdc-meta$is-update"] : []),
    ...(options.includeSeq ? ["_seq"] : []),
  ];
}

export function csvEncoders(options: CsvOptions, terminator: string): (table: TableVersion) => LineEncoder {
  const writeString = stringWriter(options);
  const operation = (letter: string) => new Snippet(stringField(writeString, letter));
  const dialect: Dialect = {
    options,
    delimiter: new Snippet(options.delimiter),
    terminator: new Snippet(terminator),
    lineEnd: terminator,
    nullMarker: new Snippet(options.nullMarker),
    writeString,
    operations: { insert: operation("I"), update: operation("U"), delete: operation("D") },
    kindLists: new Map(),
    quotesPlainAsIs: options.quote === '"',
  };
  return (table) => {
    // Most tables never need one, since their lines follow a template.
    let encoder: CsvEncoder | undefined;
    return {
      header: options.header ? headerLine(dialect, table) : undefined,
      row(event, seq, out) {
        encoder ??= new CsvEncoder(dialect, table);
        encoder.row(event, seq, out);
      },
    };
  };
}

interface Dialect {
  readonly options: CsvOptions;
  readonly delimiter: Snippet;
  readonly terminator: Snippet;
  readonly lineEnd: string;
  readonly nullMarker: Snippet;
  readonly writeString: StringWriter;
  readonly operations: Record<RowEvent["kind"], Snippet>;
  /** Tables that are alike share one. */
  readonly kindLists: Map<string, readonly number[]>;
  /** A PLAIN cell holds no double quote, so with that quote it needs no scan. */
  readonly quotesPlainAsIs: boolean;
}

class CsvEncoder {
  private readonly dialect: Dialect;
  private readonly kinds: readonly number[];
  /** The table and database, which follow each line's operation. */
  private readonly tableFields: Snippet;

  constructor(dialect: Dialect, { table, columns }: TableVersion) {
    const { options, writeString, kindLists } = dialect;
    const kinds = columns.map(styleOf);

    this.dialect = dialect;
    this.kinds = kindLists.get(kinds.join("")) ?? kinds;
    kindLists.set(kinds.join(""), this.kinds);
    const own = [table.name, table.database].map((text) => stringField(writeString, text));
    this.tableFields = new Snippet(Buffer.concat(delimited(options, own)));
  }

  row(event: RowEvent, seq: number, out: ByteWriter): void {
    const { kind, before, after } = event;
    if (kind !== "update" || !this.dialect.options.outputOldValue) {
      this.line(kind, (after ?? before) as Row, event, seq, out);
      return;
    }
    // Without an old image, the new one still names the row to delete.
    this.line("delete", (before ?? after) as Row, event, seq, out);
    this.line("insert", after as Row, event, seq, out);
  }

  private line(kind: RowEvent["kind"], row: Row, event: RowEvent, seq: number, out: ByteWriter): void {
    const { options, operations, terminator } = this.dialect;
    out.put(kind === "insert" ? operations.insert : kind === "update" ? operations.update : operations.delete);
    out.put(this.tableFields);
    if (options.includeCommitTs) this.bare(commitTsText(event.transaction), out);
    if (options.outputOldValue) this.bare(event.kind === "update" ? "true" : "false", out);
    if (options.includeSeq) this.bare(String(seq), out);
    this.values(row, out);
    out.put(terminator);
  }

  private bare(text: string, out: ByteWriter): void {
    out.put(this.dialect.delimiter);
    out.text(text);
  }

  private values(row: Row, out: ByteWriter): void {
    cells.load(row);
    for (let index = this.plainValues(0, row, out); index < this.kinds.length; ) {
      out.put(this.dialect.delimiter);
      this.otherValue(index, out);
      index = this.plainValues(index + 1, row, out);
    }
  }

  /** Copies cells up to the first that needs more than that, and returns its number. */
  private plainValues(from: number, row: Row, out: ByteWriter): number {
    const { kinds } = this;
    const { delimiter, quotesPlainAsIs } = this.dialect;
    out.reserve(row.end - row.start + kinds.length * ROOM_PER_CELL);
    const source = cells.words;
    const { bytes, words } = out;
    let at = out.length;
    let index = from;
    for (; index < kinds.length && cells.tag(index) === PLAIN; index++) {
      const isQuoted = kinds[index] === STRING && quotesPlainAsIs;
      if (!isQuoted && kinds[index] !== BARE) break;
      at = delimiter.writeTo(bytes, words, at);
      if (isQuoted) bytes[at++] = DOUBLE_QUOTE;
      at = copyWords(source, cells.start(index), cells.end(index), words, at);
      if (isQuoted) bytes[at++] = DOUBLE_QUOTE;
    }
    out.length = at;
    return index;
  }

  private otherValue(index: number, out: ByteWriter): void {
    const { nullMarker, writeString, options } = this.dialect;
    const { bytes } = cells;
    const kind = this.kinds[index];
    const tag = cells.tag(index);
    const start = cells.start(index);
    const end = cells.end(index);
    if (tag === NULL || tag === ABSENT) {
      out.put(nullMarker);
    } else if (kind === FLOAT) {
      if (needsExponent(bytes, start, end)) out.text(exponentText(cells.value(index) as string));
      else out.range(bytes, start, end);
    } else if (kind === BINARY) {
      const text = Buffer.from(binaryText(cells, index, options.binaryEncoding));
      writeString(out, text, 0, text.length);
    } else if (kind === UNTYPED && tag === LITERAL && !JSON_NESTING.includes(bytes[start] as number)) {
      out.range(bytes, start, end);
    } else {
      writeString(out, bytes, start, end);
    }
  }
}

function delimited({ delimiter }: CsvOptions, fields: readonly Buffer[]): Buffer[] {
  return fields.flatMap((field) => [Buffer.from(delimiter), field]);
}

function headerLine(dialect: Dialect, { columns }: TableVersion): Buffer {
  const { options, lineEnd } = dialect;
  const names = [...csvMetaColumns(options), ...columns.map(({ name }) => name)];
  const fields = names.map((name) => headerField(dialect, name));
  return Buffer.concat([...delimited(options, fields).slice(1), Buffer.from(lineEnd)]);
}

/** Bare, as TiCDC writes it, unless the name would then break the line. */
function headerField({ options, lineEnd, writeString }: Dialect, name: string): Buffer {
  const special = `${options.delimiter}${options.quote || "\\"}${lineEnd}\r\n`;
  return [...special].some((character) => name.includes(character))
    ? stringField(writeString, name)
    : Buffer.from(name);
}

/**
 * Messages whose values the row kernel makes. It leaves out their repeated texts, and writes a line for each:
 *
 *     form's number (4) | line's end (4) | end of each piece (4) | pieces | what the dispatcher needs
 *
 * The value is each of the form's texts, followed by its piece.
 */
import type { ByteWriter } from "../../base/bytes.ts";
import { COMMIT_TS_BYTES, OFFSET, PACKED, SO_FAR_AT_MOST } from "../../codecs/field-styles.ts";
import { type LineTemplate, NO_TEXT, type TemplateField } from "../../codecs/lines.ts";
import type { RowEvent, TableVersion } from "../../schema/events.ts";
import type { Dispatcher } from "./config.ts";
import type { TableRoute } from "./dispatch.ts";

const WORD = 4;
const LINE_END = WORD;
const PIECE_ENDS = 2 * WORD;
const MAX_WORD = 2 ** 31 - 1;

/** What a table's messages of one kind have in common. */
interface Form {
  readonly table: TableVersion;
  readonly partition: Dispatcher["partition"];
  readonly texts: readonly Buffer[];
}

/** Makes a round's templates, and then steps through the lines that follow them. */
export class KernelMessages {
  private readonly maxValueBytes: number;
  private readonly forms: Form[] = [];
  private form!: Form;
  private bytes = NO_TEXT;
  private words: DataView = new DataView(new ArrayBuffer(0));
  private start = 0;
  private end = 0;

  /** The kernel declines larger values. */
  constructor(maxValueBytes: number) {
    this.maxValueBytes = maxValueBytes;
  }

  /** `value` is an encoder's template. */
  templateFor(table: TableVersion, partition: Form["partition"], value: LineTemplate): LineTemplate | undefined {
    const repeated = value.fields.flatMap(({ text, isRepeated }) => (isRepeated && text ? [text] : []));
    const room = this.maxValueBytes - [value.openings.insert, ...repeated].reduce((sum, { length }) => sum + length, 0);
    if (room < 0) return undefined;

    const headBytes = PIECE_ENDS + (repeated.length + 1) * WORD;
    let pieces = 0;
    const endPiece = () => ({ style: OFFSET, number: PIECE_ENDS + pieces++ * WORD });
    const fields = [
      ...value.fields.map((field) => (field.isRepeated ? endPiece() : field)),
      endPiece(),
      { style: SO_FAR_AT_MOST, number: Math.min(headBytes + room, MAX_WORD) },
      ...dispatchFields(table, partition),
      { style: OFFSET, number: LINE_END },
    ];
    const opening = (kind: RowEvent["kind"]) => {
      const head = Buffer.alloc(headBytes);
      head.writeUInt32LE(this.forms.length);
      this.forms.push({ table, partition, texts: [value.openings[kind], ...repeated] });
      return head;
    };
    return {
      ...value,
      fields,
      openings: { insert: opening("insert"), update: opening("update"), delete: opening("delete") },
    };
  }

  load(lines: Buffer): void {
    this.bytes = lines;
    this.words = new DataView(lines.buffer, lines.byteOffset, lines.length);
    this.end = 0;
  }

  /** Moves to the next message, and gives its table. */
  next(): TableVersion | undefined {
    if (this.end === this.bytes.length) return undefined;
    this.start = this.end;
    this.end = this.offsetAt(LINE_END);
    this.form = this.forms[this.words.getUint32(this.start, true)] as Form;
    return this.form.table;
  }

  numberOn(route: TableRoute): bigint {
    const { bytes, form, end } = this;
    const start = this.offsetAt(PIECE_ENDS + (form.texts.length - 1) * WORD);
    return form.partition === "ts" ? this.words.getBigUint64(start, true) : route.numberOfRow({ bytes, start, end });
  }

  writeValue(out: ByteWriter): void {
    const { texts } = this.form;
    let start = this.start + PIECE_ENDS + texts.length * WORD;
    for (let piece = 0; piece < texts.length; piece++) {
      const end = this.offsetAt(PIECE_ENDS + piece * WORD);
      out.repeat(texts[piece] as Buffer);
      out.copy(this.words, start, end);
      start = end;
    }
  }

  private offsetAt(place: number): number {
    return this.start + this.words.getUint32(this.start + place, true);
  }
}

function dispatchFields({ columns }: TableVersion, partition: Form["partition"]): TemplateField[] {
  if (partition === "table") return [];
  return partition === "ts" ? [{ style: COMMIT_TS_BYTES }] : columns.map((_, cell) => ({ style: PACKED, cell }));
}

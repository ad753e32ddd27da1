/** A share's courses in the words of assembly/rows/course.ts and template.ts. */
import { ByteWriter } from "../../base/bytes.ts";
import type { LineTemplate } from "../../codecs/lines.ts";
import { OPERATIONS } from "../../model/change.ts";
import { packRow } from "../../model/row.ts";
import type { TableVersion } from "../../schema/events.ts";
import type { RowKernel } from "../kernel/kernel.ts";
import type { Tally } from "../output.ts";
import type { Way } from "../routing/way.ts";
import type { SplitRule } from "../split.ts";
import { type Course, targetOf } from "./backlog.ts";

const WORD = 4;
/** The words that a `Course` begins with. */
const RESULT = { insert: 0, update: 1, delete: 2, withoutOldRow: 3, firstTransaction: 4, target: 5 };
/** A commit-ts has twenty digits at most, and the kernel overwrites sixteen bytes more than it writes. */
const SPARE_BYTES = 64;

/** What the kernel has made of one course's rows. */
export interface Taken {
  readonly course: Course;
  readonly tally: Tally;
  readonly withoutOldRow: number;
  readonly firstTransaction: number;
  /** These are of the lines of all courses to its table. */
  readonly lastTransaction: number;
  readonly start: number;
  readonly end: number;
}

/** They are laid out here, since the kernel's memory may serve another share whenever this one waits. */
export class KernelCourses {
  /** By each course's number; 0 for one whose rows the kernel cannot take. */
  readonly addresses: Int32Array;
  private readonly kernel: RowKernel;
  private readonly mixesTables: boolean;
  private readonly image = new ByteWriter();
  private readonly byAddress = new Map<number, Course>();
  /** The addresses of what courses have in common. */
  private readonly shared = new Map<object, number>();

  constructor(
    kernel: RowKernel,
    courses: readonly Course[],
    splits: SplitRule,
    templateOf: (table: TableVersion) => LineTemplate | undefined,
    mixesTables: boolean,
  ) {
    this.kernel = kernel;
    this.mixesTables = mixesTables;
    this.addresses = Int32Array.from(courses, (course) => {
      const template = this.hasRoom && isForKernel(course) && templateOf(targetOf(course));
      return template ? this.add(course, template, splits) : 0;
    });
  }

  get isEmpty(): boolean {
    return this.byAddress.size === 0;
  }

  load(): void {
    this.kernel.bytes.set(this.image.view(), this.kernel.at.COURSES);
  }

  /** Of the lines that have just been made, in the order of each course's first. */
  taken(): Taken[] {
    const { call, at, words } = this.kernel;
    const word = (address: number, index: number) => words[(address >> 2) + index] as number;
    return Array.from({ length: call.sortLines() }, (_, index) => {
      const address = word(at.TAKEN, index);
      const target = word(address, RESULT.target);
      return {
        course: this.byAddress.get(address) as Course,
        tally: {
          insert: word(address, RESULT.insert),
          update: word(address, RESULT.update),
          delete: word(address, RESULT.delete),
        },
        withoutOldRow: word(address, RESULT.withoutOldRow),
        firstTransaction: word(address, RESULT.firstTransaction),
        start: word(target, 0),
        end: word(target, 1),
        lastTransaction: word(target, 2),
      };
    });
  }

  /** No course takes as much as the other half. */
  private get hasRoom(): boolean {
    return this.image.length <= this.kernel.at.MAX_COURSES_BYTES / 2;
  }

  private add(course: Course, template: LineTemplate, splits: SplitRule): number {
    const { version, keyless, projection } = course.route;
    const { table, shard } = course.way as Way;
    const constants = shard === undefined ? [] : [shard, null];
    const { bytes, start, end } = packRow(constants);
    const fields = this.fieldsOf(course, template);
    const address = this.addWords([
      ...Array<number>(RESULT.target).fill(0),
      this.once(this.mixesTables ? this : table, () => this.addWords([0, 0, 0])),
      this.once(projection.steps, () => this.addBytes(projection.steps)),
      this.addTemplate(template, fields),
      Number(splits.splitsOnlyKeyChanges(version, keyless)),
      ...this.rangeOf(this.addWords([...keyCellsOf(course)])),
      ...this.rangeOf(this.addBytes(bytes.subarray(start, end)), end - start),
      constants.length,
      5 * (end - start) + this.extraBytesOf(template),
    ]);
    this.byAddress.set(address, course);
    return address;
  }

  private fieldsOf(course: Course, { fields }: LineTemplate): number[] {
    const sourceOf = sourcesOf(course);
    return fields.flatMap(({ style, cell = 0, text, number = 0 }) => [
      style,
      sourceOf(cell),
      text ? this.textAt(text) : number,
    ]);
  }

  private textAt(text: Buffer): number {
    return this.once(text, () => this.addText(text));
  }

  private addTemplate({ openings, closings, delimiter, nullMarker }: LineTemplate, fields: number[]): number {
    const textAt = (text: Buffer) => this.textAt(text);
    const frame = [openings, closings].map((texts) => this.addWords(OPERATIONS.map((kind) => textAt(texts[kind]))));
    return this.addWords([...frame, textAt(delimiter), textAt(nullMarker), ...this.rangeOf(this.addWords(fields))]);
  }

  private extraBytesOf({ openings, closings, delimiter, nullMarker, fields }: LineTemplate): number {
    const forEachField = delimiter.length + nullMarker.length + this.kernel.at.REWRITTEN_BYTES;
    const ofFields = fields.reduce((sum, { text }) => sum + forEachField + (text?.length ?? 0), 0);
    return openings.insert.length + ofFields + closings.insert.length + SPARE_BYTES;
  }

  private once(key: object, add: () => number): number {
    const address = this.shared.get(key) ?? add();
    this.shared.set(key, address);
    return address;
  }

  /** For what has just been added. */
  private rangeOf(start: number, length = this.end - start): number[] {
    return [start, start + length];
  }

  private addText(text: Buffer): number {
    const address = this.addWords([text.length]);
    this.addBytes(text);
    return address;
  }

  private addBytes(bytes: Buffer): number {
    const { image, end } = this;
    image.append(bytes);
    while (image.length % WORD !== 0) image.byte(0);
    return end;
  }

  private addWords(words: readonly number[]): number {
    const { image, end } = this;
    image.reserve(words.length * WORD);
    for (const word of words) {
      image.words.setInt32(image.length, word, true);
      image.length += WORD;
    }
    return end;
  }

  private get end(): number {
    return this.kernel.at.COURSES + this.image.length;
  }
}

/** No rule looks at its values. */
function isForKernel({ route: { projection, isFiltered }, way }: Course): boolean {
  if (typeof way === "string" || (way.shard !== undefined && !way.shardCells)) return false;
  return !isFiltered && projection.mayEndInKernel;
}

/** Those of the source's table and of the sink's. */
function keyCellsOf(course: Course): Set<number> {
  const { uniqueCells, columns } = course.route.version;
  const sinkCells = targetOf(course).keyCells.map(sourcesOf(course));
  return new Set([...uniqueCells, ...sinkCells.filter((cell) => cell < columns.length)]);
}

/** A merged table's line takes the shard's name, and NULL for what the shard lacks, from the course's constants. */
function sourcesOf({ route, way }: Course): (cell: number) => number {
  const { shardCells } = way as Way;
  const [name, nothing] = [route.version.columns.length, route.version.columns.length + 1];
  const sources = shardCells && [name, ...shardCells.map((from) => (from < 0 ? nothing : from))];
  return (cell) => sources?.[cell] ?? cell;
}

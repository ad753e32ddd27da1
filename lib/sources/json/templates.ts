/**
 * A producer writes the same envelope again and again: names, types, a Connect schema, and a few fields for rows,
 * times and positions. The first record of each form is parsed and cut into a template. Later ones are compared with
 * its fixed text, so only their fields are read, and what follows from the fixed text is worked out once.
 */
import { Refusal } from "../../base/errors.ts";
import { CLOSE_BRACE, COMMA, OPEN_BRACE } from "../syntax.ts";
import { Field, type FieldKind } from "./field.ts";
import type { Knowledge } from "./knowledge.ts";
import type { Scanner } from "./scanner.ts";

export const MAX_ENVELOPE_MEMBERS = 256;

/** How to treat an object's members. A `fixed` one takes few values. Any that is not listed is a `value` field. */
export interface Members {
  readonly [name: string]: "fixed" | FieldKind | Members;
}

/** A record's members: the parsed value of fixed ones, a `Field`, or a nested envelope. */
export type Envelope = { readonly [name: string]: unknown };

/** It may keep fields, but must decide by fixed members alone. `lastText` ends the template. */
type MakePlan<Plan> = (envelope: Envelope, lastText: number) => Plan;

/** How far a record has been cut. */
interface Cut {
  /** The last stretch of fixed text, which the next one follows. */
  text: number;
  /** Where the current stretch starts, and where reading has got to. */
  textStart: number;
  at: number;
  members: number;
}

export class Templates<Plan> {
  readonly known: Knowledge;
  private readonly scanner: Scanner;
  readonly firstTexts: number;
  /** By the number of their template, from 1. One whose plan was refused has none. */
  private readonly plans: (Plan | undefined)[] = [undefined];
  /** A field holds only what the current record put in it, so templates share theirs. */
  private readonly fields = new Map<string, Field>();
  private readonly members: Members;
  private readonly makePlan: MakePlan<Plan>;

  constructor(known: Knowledge, members: Members, makePlan: MakePlan<Plan>) {
    this.known = known;
    this.scanner = known.scanner;
    this.firstTexts = known.scanner.kernel.newTrie();
    this.members = members;
    this.makePlan = makePlan;
  }

  /** Fills the fields from the value at `start` of the record, and returns the plan for records of its form. */
  read(start: number): Plan {
    const { kernel, end } = this.scanner;
    return this.plans[kernel.readRecord(this.firstTexts, start, end)] ?? this.learn(start);
  }

  private learn(start: number): Plan {
    const { scanner, plans } = this;
    const { kernel } = scanner;
    const end = kernel.skipSpace(kernel.skipValue(start, 0));
    if (end !== scanner.end) scanner.malformed(end);
    if (scanner.bytes[start] !== OPEN_BRACE) throw new Refusal("The record is JSON, but not an object.");
    kernel.forgetRows();
    const cut = { text: this.firstTexts, textStart: start, at: start, members: 0 };
    const envelope = this.cutObject(cut, this.members);
    this.endText(cut, -plans.length);
    const number = -kernel.meaningOf(cut.text);
    // The number is taken even if the plan is refused.
    plans[number] = undefined;
    plans[number] = this.makePlan(envelope, cut.text);
    return plans[number];
  }

  private cutObject(cut: Cut, members: Members): Envelope {
    const { scanner } = this;
    const { kernel } = scanner;
    const envelope: Record<string, unknown> = Object.create(null);
    cut.at = kernel.skipSpace(cut.at + 1);
    while (scanner.bytes[cut.at] !== CLOSE_BRACE) {
      const nameEnd = kernel.skipString(cut.at);
      const name = scanner.parse(cut.at, nameEnd) as string;
      if (name in envelope) throw new Refusal(`The record repeats the member at byte ${scanner.byteNumber(cut.at)}.`);
      if (++cut.members > MAX_ENVELOPE_MEMBERS) {
        throw new Refusal(`The record has more than ${MAX_ENVELOPE_MEMBERS} members around its rows.`);
      }
      cut.at = kernel.skipSpace(kernel.skipColon(nameEnd));
      envelope[name] = this.cutValue(cut, name, Object.hasOwn(members, name) ? members[name] : undefined);
      cut.at = kernel.skipSpace(cut.at);
      if (scanner.bytes[cut.at] === COMMA) cut.at = kernel.skipSpace(cut.at + 1);
    }
    cut.at++;
    return envelope;
  }

  private cutValue(cut: Cut, name: string, kind: Members[string] = "value"): unknown {
    const { scanner } = this;
    const { kernel } = scanner;
    const start = cut.at;
    if (typeof kind === "object" && scanner.bytes[start] === OPEN_BRACE) return this.cutObject(cut, kind);
    if (typeof kind === "object" || kind === "fixed") {
      cut.at = kernel.skipValue(start, 0);
      return scanner.parse(start, cut.at);
    }
    // The text ends at the colon, or the same text with one more space would begin with it.
    cut.at = scanner.bytes.lastIndexOf(":", start);
    cut.at++;
    const key = `${cut.members} ${kind} ${name}`;
    const field = this.fields.get(key) ?? new Field(name, kind, this.known);
    this.fields.set(key, field);
    this.endText(cut, field.address);
    cut.at = cut.textStart = kernel.fill(field.address, start);
    return field;
  }

  /** `meaning` is what `readRecord` in assembly/records/templates.ts does next. */
  private endText(cut: Cut, meaning: number): void {
    const { text, textStart, at } = cut;
    cut.text = this.scanner.kernel.find(text, textStart) || this.known.pool.add(text, textStart, at, meaning);
  }
}

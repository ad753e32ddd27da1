/**
 * A producer writes the same envelope again and again: names, types, a Connect schema, and a few gaps for rows,
 * times and positions. The first record of each form is parsed and cut into a stencil. Later ones are compared with
 * its fixed text, so only their gaps are read, and what follows from the fixed text is worked out once.
 */
import { Refusal } from "../../base/errors.ts";
import { type Gap, type GapKind, GapReaders } from "./gap.ts";
import { Memory, Phrases } from "./phrases.ts";
import {
  CLOSE_BRACE,
  COMMA,
  input,
  inputLength,
  malformed,
  OPEN_BRACE,
  parse,
  skipColon,
  skipSpace,
  skipString,
  skipValue,
} from "./scanner.ts";

export const MAX_ENVELOPE_MEMBERS = 256;

/** How to treat an object's members. A `fixed` one takes few values. Any that is not listed is a `value` gap. */
export interface Members {
  readonly [name: string]: "fixed" | GapKind | Members;
}

/** A record's members: the parsed value of fixed ones, a `Gap`, or a nested envelope. */
export type Envelope = { readonly [name: string]: unknown };

/** What follows a stretch of fixed text: a gap and more text, or the record's end. */
class Step<Plan> {
  readonly next = new Phrases<Step<Plan>>();
  readonly gap: Gap | undefined;
  plan: Plan | undefined;

  constructor(gap?: Gap) {
    this.gap = gap;
  }
}

/** How far a record has been cut. */
interface Cut<Plan> {
  step: Step<Plan>;
  /** Where the current stretch of fixed text starts, and where reading has got to. */
  textStart: number;
  at: number;
  members: number;
}

export class Stencils<Plan> {
  readonly memory = new Memory();
  private readonly first = new Step<Plan>();
  private readonly readers = new GapReaders(this.memory);
  private readonly members: Members;
  private readonly makePlan: (envelope: Envelope) => Plan;

  /** `makePlan` may keep gaps, but must decide by fixed members alone. */
  constructor(members: Members, makePlan: (envelope: Envelope) => Plan) {
    this.members = members;
    this.makePlan = makePlan;
  }

  /** Fills the gaps from the value at `start` of the input, and returns the plan for records of its form. */
  read(start: number): Plan {
    let step = this.first;
    let at = start;
    for (;;) {
      const phrase = step.next.find(at);
      if (phrase === undefined) break;
      step = phrase.meaning;
      at += phrase.length;
      if (step.gap === undefined) break;
      at = step.gap.fill(at);
    }
    return step.plan !== undefined && skipSpace(at) === inputLength ? step.plan : this.learn(start);
  }

  private learn(start: number): Plan {
    const end = skipSpace(skipValue(start, 0));
    if (end !== inputLength) throw malformed(end);
    if (input[start] !== OPEN_BRACE) throw new Refusal("The record is JSON, but not an object.");
    const cut = { step: this.first, textStart: start, at: start, members: 0 };
    const envelope = this.cutObject(cut, this.members);
    const last = this.endText(cut, undefined);
    last.plan = this.makePlan(envelope);
    return last.plan;
  }

  private cutObject(cut: Cut<Plan>, members: Members): Envelope {
    const envelope: Record<string, unknown> = Object.create(null);
    cut.at = skipSpace(cut.at + 1);
    while (input[cut.at] !== CLOSE_BRACE) {
      const nameEnd = skipString(cut.at);
      const name = parse(cut.at, nameEnd) as string;
      if (name in envelope) throw new Refusal(`The record repeats the member at byte ${cut.at + 1}.`);
      if (++cut.members > MAX_ENVELOPE_MEMBERS) {
        throw new Refusal(`The record has more than ${MAX_ENVELOPE_MEMBERS} members around its rows.`);
      }
      cut.at = skipSpace(skipColon(nameEnd));
      envelope[name] = this.cutValue(cut, name, Object.hasOwn(members, name) ? members[name] : undefined);
      cut.at = skipSpace(cut.at);
      if (input[cut.at] === COMMA) cut.at = skipSpace(cut.at + 1);
    }
    cut.at++;
    return envelope;
  }

  private cutValue(cut: Cut<Plan>, name: string, kind: Members[string] = "value"): unknown {
    const start = cut.at;
    if (typeof kind === "object" && input[start] === OPEN_BRACE) return this.cutObject(cut, kind);
    if (typeof kind === "object" || kind === "fixed") {
      cut.at = skipValue(start, 0);
      return parse(start, cut.at);
    }
    // The text ends at the colon, or the same text with one more space would begin with it.
    cut.at = input.lastIndexOf(":", start);
    cut.at++;
    cut.step = this.endText(cut, this.readers.gap(name, kind, cut.members));
    const gap = cut.step.gap as Gap;
    cut.at = cut.textStart = gap.fill(start);
    return gap;
  }

  private endText({ step, textStart, at }: Cut<Plan>, gap: Gap | undefined): Step<Plan> {
    return (step.next.find(textStart) ?? step.next.add(textStart, at, new Step(gap), this.memory)).meaning;
  }
}

/** What the decoders of all producers have in common. */
import { LRUCache } from "lru-cache";
import { Refusal } from "../../base/errors.ts";
import type { SourceConfig } from "../../config/config.ts";
import type { Change, DdlChange, InputFormat, Operation, Provenance, RowChange, Shape } from "../../model/change.ts";
import type { Row } from "../../model/row.ts";
import { Gap } from "../json/gap.ts";
import type { Envelope, Members } from "../json/stencils.ts";

export type DecoderConfig = Pick<SourceConfig, "format" | "dms">;

/** Decodes the current record, which has the envelope that the plan was made for. */
export type Plan = () => Change[];

export interface Producer {
  readonly format: InputFormat;
  readonly members: Members;
  recognises(envelope: Envelope): boolean;
  plan(envelope: Envelope, config: DecoderConfig): Plan;
}

/** For heartbeats, markers and the like. */
export const NO_CHANGES: Plan = () => [];

const shapes = new LRUCache<string, Shape>({ maxSize: 32 * 1024 * 1024, sizeCalculation: (_, text) => text.length });

export function internShape(shape: Shape): Shape {
  if (shape.columns.length === 0) throw new Refusal("The record's row has no columns.");
  const text = JSON.stringify(shape);
  const known = shapes.get(text);
  if (!known) shapes.set(text, shape);
  return known ?? shape;
}

export function rowChange(
  kind: Operation,
  shape: Shape,
  before: Row | undefined,
  after: Row | undefined,
  { position, tso, transaction, commitMs, serverId, snapshot }: Provenance,
): RowChange {
  return { kind, shape, before, after, position, tso, transaction, commitMs, serverId, snapshot };
}

export function ddlChange(database: string, table: string, sql: string | undefined, from: Provenance): DdlChange {
  if (!sql) throw new Refusal("The record is a schema change without its statement.");
  return { kind: "ddl", database, table, sql, ...from };
}

export function gapOf(envelope: Envelope, name: string): Gap | undefined {
  const member = envelope[name];
  return member instanceof Gap ? member : undefined;
}

export function requiredGap(envelope: Envelope, name: string): Gap {
  const gap = gapOf(envelope, name);
  if (!gap) throw new Refusal(`The record has no "${name}".`);
  return gap;
}

export function isObject(value: unknown): value is Envelope {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Gap);
}

/** A fixed member that holds text; `""` where it is missing or null. */
export function textOf(envelope: Envelope, name: string): string {
  const member = envelope[name] ?? "";
  if (typeof member !== "string") throw new Refusal(`The record's "${name}" is not text.`);
  return member;
}

export function requiredText(envelope: Envelope, name: string): string {
  const text = textOf(envelope, name);
  if (text === "") throw new Refusal(`The record has no "${name}".`);
  return text;
}

export function namesOf(envelope: Envelope, name: string): string[] | undefined {
  const member = envelope[name] ?? undefined;
  if (member === undefined || (Array.isArray(member) && member.every((item) => typeof item === "string")))
    return member;
  throw new Refusal(`The record's "${name}" is not a list of names.`);
}

export function serverIdOf(envelope: Envelope): number {
  return typeof envelope.server_id === "number" ? envelope.server_id >>> 0 : 0;
}

/** Looks up a word of the producer's vocabulary, such as an operation. */
export function meaningOf<Meaning>(
  words: Readonly<Record<string, Meaning>>,
  envelope: Envelope,
  name: string,
): Meaning {
  const word = requiredText(envelope, name);
  if (Object.hasOwn(words, word)) return words[word] as Meaning;
  throw new Refusal(`The record's "${name}" is not one that Tailrace knows.`);
}

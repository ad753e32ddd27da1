/** The parts of a template, as lib/transform/deferred/kernel-courses.ts writes them. A text is its length and then its bytes. */
import { copy } from "../bytes";

@unmanaged
export class Field {
  style: i32;
  cell: i32;
  /** The address of its text, or its number. */
  argument: usize;
}

export function textStart(text: usize): usize {
  return text + sizeof<usize>();
}

export function textEnd(text: usize): usize {
  return textStart(text) + load<usize>(text);
}

export function writeText(text: usize, to: usize): usize {
  return copy(textStart(text), textEnd(text), to);
}

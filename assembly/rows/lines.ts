/** The lines that have been made, which are then counted and sorted by their table. */
import { byteAt } from "../bytes";
import { Course, Target, Turn, UPDATE } from "./course";
import { LINES, MAX_LINES_BYTES, NOTES, SORTED_LINES, TAKEN } from "./memory";

@unmanaged
class Note {
  turn: Turn;
  transaction: i32;
  end: usize;
}

export let lineCount: i32 = 0;
let courseCount: i32 = 0;

export function forgetLinesAfter(count: i32): void {
  lineCount = count;
}

export function linesEnd(): usize {
  return startOf(lineCount);
}

export function hasRoom(turn: Turn): bool {
  return linesEnd() + 3 * turn.bodyBytes + turn.course.extraBytes <= LINES + MAX_LINES_BYTES;
}

export function noteLine(turn: Turn, transaction: i32, end: usize): void {
  const note = noteAt(lineCount++);
  note.turn = turn;
  note.transaction = transaction;
  note.end = end;
}

/** Lists at `TAKEN` the courses that have lines, in the order of their first, and returns how many there are. */
export function sortLines(): i32 {
  for (let line = 0; line < lineCount; line++) forget(noteAt(line).turn.course);
  courseCount = 0;
  for (let line = 0; line < lineCount; line++) count(noteAt(line), noteAt(line).end - startOf(line));
  if (courseCount === 1) place(takenAt(0).target, LINES);
  else gather();
  return courseCount;
}

function forget(course: Course): void {
  course.inserts = course.updates = course.deletes = course.withoutOldRow = 0;
  course.firstTransaction = -1;
  course.target.start = course.target.end = 0;
}

/** Until its target has a place, that target's end is its size. */
function count(note: Note, bytes: usize): void {
  const course = note.turn.course;
  if (course.firstTransaction < 0) {
    course.firstTransaction = note.transaction;
    store<Course>(TAKEN + courseCount++ * sizeof<usize>(), course);
  }
  const counter = changetype<usize>(course) + note.turn.kind * sizeof<i32>();
  store<i32>(counter, load<i32>(counter) + 1);
  if (note.turn.kind === UPDATE && byteAt(note.turn.body) === 0) course.withoutOldRow++;
  course.target.end += bytes;
  course.target.lastTransaction = note.transaction;
}

function place(target: Target, start: usize): usize {
  target.start = start;
  target.end += start;
  return target.end;
}

/** Fills each target's place from its end. */
function gather(): void {
  for (let index = 0, free = SORTED_LINES; index < courseCount; index++) {
    const target = takenAt(index).target;
    if (target.start === 0) target.start = free = place(target, free);
  }
  for (let line = lineCount - 1; line >= 0; line--) {
    const target = noteAt(line).turn.course.target;
    const bytes = noteAt(line).end - startOf(line);
    target.start -= bytes;
    memory.copy(target.start, startOf(line), bytes);
  }
}

function noteAt(line: i32): Note {
  return changetype<Note>(NOTES + line * offsetof<Note>());
}

function startOf(line: i32): usize {
  return line > 0 ? noteAt(line - 1).end : LINES;
}

function takenAt(index: i32): Course {
  return load<Course>(TAKEN + index * sizeof<usize>());
}

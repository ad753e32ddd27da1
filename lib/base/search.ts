/** Binary search: `holds` is true of a leading run of the indexes below `length`, and of none after it. */
export function countWhile(length: number, holds: (index: number) => boolean): number {
  let low = 0;
  for (let high = length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (holds(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A DECIMAL's canonical text, and the whole number of units of its last place. */

export function scaledText(units: bigint | number, scale: number): string {
  const digits = String(units < 0 ? -units : units).padStart(scale + 1, "0");
  return (units < 0 ? "-" : "") + (scale > 0 ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits);
}

export function scaleOf(text: string): number {
  const point = text.indexOf(".");
  return point < 0 ? 0 : text.length - point - 1;
}

export function unitsText(text: string): string {
  const point = text.indexOf(".");
  return point < 0 ? text : text.slice(0, point) + text.slice(point + 1);
}

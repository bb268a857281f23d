// The worker's rules for what a row can hold. Each check throws a TypeError that names the fields.
import { limits } from "./constants.js";
import { overflowName } from "./fields.js";
import { toJSON } from "./json.js";
import { quote, refuse } from "./names.js";
import { bookkeeping, isInt32, systemNames } from "./row.js";

const maxNameLength = 255;
const maxOverflowFields = 1000;
export const maxFields = 10_000;

/** What a row must leave free for Stoker's bookkeeping. */
const maxFieldColumns = limits.rowColumns - 1;
const maxFieldBytes = limits.rowBytes - (16 << 10);

/** The rule of C# for identifiers. */
const columnName = /^[_\p{L}\p{Nl}][\p{L}\p{Nl}\p{Nd}\p{Mn}\p{Mc}\p{Pc}]*$/u;

/** Names that a submitted field cannot have as a column. */
const notInForms = ["submittedAt", "extraFields", "partitionKey", "rowKey", "etag", "timestamp"];

/** A field as a table stores it. An array or an object has become text. */
type Column = [name: string, value: string | number | bigint | boolean];

/** Checks the fields of an item. */
export function checkFields(fields: object, overflow: boolean): void {
  const columns = storedEntries(fields).map(columnOf);
  if (!overflow) {
    checkEach(columns, '; set "overflow": true to store it in the row\'s other properties');
    checkSize(columns);
    return;
  }
  if (columns.length > maxOverflowFields) refuse(`there are ${columns.length} fields, and an item may have ${maxOverflowFields} with overflow`);
  const fitting = columns.filter((column) => !misfit(column));
  checkSize([...fitting, ...overflowColumns(columns.filter(misfit))]);
}

/** Checks the fields of a form. Those that cannot be columns, by their name or their number, share one. */
export function checkSubmission(fields: object): void {
  const room = maxFieldColumns - 2; // for submittedAt and extraFields
  const columns: Column[] = [];
  const extra: [string, unknown][] = [];
  for (const entry of storedEntries(fields).sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)))) {
    const [name] = entry;
    if (columns.length < room && !notInForms.includes(name) && !badName(name)) columns.push(columnOf(entry));
    else extra.push(entry);
  }
  if (extra.length > 0) columns.push(columnOf(["extraFields", Object.fromEntries(extra)]));
  checkEach(columns, "");
  checkSize(columns);
}

function storedEntries(fields: object): [string, unknown][] {
  const entries = Object.entries(fields);
  if (entries.length > maxFields) refuse(`there are over ${maxFields} fields; a row holds ${maxFieldColumns}`);
  return entries.filter(([name, value]) => value !== null && name !== bookkeeping);
}

function columnOf([name, value]: [string, unknown]): Column {
  return [name, typeof value === "object" ? toJSON(value, name) : (value as Column[1])];
}

function badName(name: string): string | undefined {
  if (systemNames.includes(name)) return "is a name that the table keeps for itself";
  if (name === "__proto__") return "is a name that JavaScript takes for an object's prototype";
  if (name.startsWith(overflowName)) return "has a name that Stoker keeps for itself";
  if (name.length > maxNameLength) return `has a name over ${maxNameLength} characters`;
  if (!columnName.test(name)) return "is not a valid column name; use letters, digits and _, and start with no digit";
  return undefined;
}

/** Says why no column can hold a field, if none can. */
function misfit([name, value]: Column): string | undefined {
  const tooLong = typeof value === "string" && value.length > limits.textLength;
  return badName(name) ?? (tooLong ? `is ${value.length} characters long; a column holds ${limits.textLength}` : undefined);
}

function checkEach(columns: Column[], advice: string): void {
  const problems = columns.filter(misfit).map((column) => `field ${quote(column[0])} ${misfit(column) ?? ""}`);
  if (problems.length > 0) refuse(problems.slice(0, 20).join("; ") + advice);
}

function checkSize(columns: Column[]): void {
  const bytes = columns.reduce((sum, column) => sum + sizeOf(column), 0);
  if (bytes > maxFieldBytes) refuse(`the fields take ${bytes} bytes and a row holds ${maxFieldBytes} (1 MiB at two bytes a character)`);
  if (columns.length > maxFieldColumns) refuse(`the fields take ${columns.length} columns and a row holds ${maxFieldColumns}`);
}

/** The table service's formula. */
function sizeOf([name, value]: Column): number {
  return 8 + 2 * name.length + (typeof value === "string" ? 4 + 2 * value.length : 8);
}

/** Returns the properties in which the worker will store these fields. */
function overflowColumns(fields: Column[]): Column[] {
  if (fields.length === 0) return [];
  const entries = fields.map(([name, value]) => ({ name, ...overflowValue(value) }));
  const directory = entries.map(({ name, type, text }) => ({ name, type, length: text.length }));
  const whole = `${JSON.stringify(directory)}\n${entries.map((entry) => entry.text).join("")}`;
  const columns: Column[] = [];
  for (let start = 0; start < whole.length; start += limits.textLength) {
    const name = start === 0 ? overflowName : `${overflowName}_${columns.length}`;
    columns.push([name, whole.slice(start, start + limits.textLength)]);
  }
  return columns;
}

function overflowValue(value: Column[1]): { type?: string; text: string } {
  switch (typeof value) {
    case "string":
      return /\p{Surrogate}/u.test(value) ? { type: "Edm.String", text: JSON.stringify(value) } : { text: value };
    case "boolean":
      return { type: "Edm.Boolean", text: String(value) };
    case "bigint":
      return { type: "Edm.Int64", text: `"${String(value)}"` };
    case "number":
      return { type: isInt32(value) ? "Edm.Int32" : "Edm.Double", text: String(value) };
  }
}

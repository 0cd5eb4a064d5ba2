// The page's data, as src/report/html/data.rs writes it. report.d.ts is generated from the schema.
import type { Report } from "./report.js";

export type GraphName = "cfg" | "pre" | "post" | "icfg" | "lnt" | "ipg";
export type Role = "block" | "ipoint" | "loop" | "junction" | "outside";
export type Stroke = "plain" | "back" | "divergence" | "call";
export type PageNode = [role: Role, block: number | null, label: string, edges: [to: number, stroke: Stroke][]];

export interface PageFunction {
  name: string;
  title: string;
  blocks: { line: number | null; within: number | null; code: [pc: number, text: string, lines: number[]][] }[];
  graphs: Record<GraphName, PageNode[]>;
}

export interface PageFile {
  path: string;
  text?: string;
  absent?: "not-found" | "not-source" | "too-large" | "too-short";
}

export interface Page {
  report: Report;
  functions: PageFunction[];
  files: PageFile[];
  lines: [file: number, line: number][];
  costs: [pc: number, cycles: number][][];
}

declare global {
  const dagre: typeof import("@dagrejs/dagre");
}

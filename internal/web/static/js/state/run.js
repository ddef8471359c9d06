/** @import {Lane, Span, Timeline, Usage} from '../types.js' */
import { known, t } from '../strings.js';
import { plus, roundUp } from './usage.js';

/** @typedef {{start: number, end: number}} Period In milliseconds. */
/** @typedef {Period & {span: Span}} Step */
/** @typedef {'steps' | 'agents' | 'problems'} Lens */

/**
 * A session in a run's tree.
 * @typedef {object} Member
 * @property {Lane} lane
 * @property {Step[]} steps
 * @property {Member[]} children
 * @property {number} start
 * @property {number} end
 * @property {Usage} total With all below it.
 * @property {boolean} troubled Whether it or one below it has a problem.
 */

/**
 * A line of the inspector: a session or, with step, one of its steps.
 * @typedef {object} Line
 * @property {string} key
 * @property {number} index
 * @property {number} level Counts from 1.
 * @property {Member} member
 * @property {Step} [step]
 * @property {boolean} [open] Absent if there is nothing to unfold.
 */

/** A run with no more steps than this begins with every session unfolded. */
const FEW = 40;

/** @param {Span} span */
export function isProblem({ kind, outcome = 'done', omissions }) {
  return kind === 'retry' || outcome !== 'done' || Boolean(omissions);
}

/** @param {Lane} lane */
export const endedBadly = ({ reason = 'completed' }) => reason !== 'completed';

/** @param {Span} span */
export function nameOf({ kind, name = '' }) {
  if (kind === 'model' || kind === 'tool') return name || t(`span.${kind}`);
  return (kind === 'wait' && known(`span.wait.${name}`)) || t(`span.${kind}`);
}

/** The host's timeline of a run, arranged as a tree. */
export class Run {
  /** @type {Map<string, Member>} */
  members = new Map();
  counts = { model: 0, tool: 0, compaction: 0, retry: 0, wait: 0, unlisted: 0 };

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.start = Date.parse(timeline.start);
    this.end = Math.max(Date.parse(timeline.end), this.start + 1);
    const members = timeline.lanes.map((lane) => this.#add(lane));
    this.top = members[0];
    // Children come after their parents, so each is complete by the time that it is added to its parent.
    for (const member of members.reverse()) {
      const parent = this.members.get(member.lane.parentId ?? '');
      if (!parent) continue;
      parent.total = plus(parent.total, member.total);
      parent.troubled ||= member.troubled;
    }
  }

  get small() {
    return Object.values(this.counts).reduce((sum, count) => sum + count) <= FEW;
  }

  /**
   * Lists what is in sight. A child follows the call that first gave it work.
   * @param {Lens} lens
   * @param {(member: Member) => boolean} isOpen
   */
  lines(lens, isOpen) {
    /** @type {Line[]} */
    const lines = [];
    /** @type {(member: Member, level: number) => void} */
    const list = (member, level) => {
      const { sessionId } = member.lane;
      const steps = lens === 'steps' ? member.steps : member.steps.filter(({ span }) => lens === 'problems' && isProblem(span));
      const children = new Set(member.children.filter(({ troubled }) => troubled || lens !== 'problems'));
      const open = steps.length + children.size > 0 ? isOpen(member) : undefined;
      lines.push({ key: sessionId, index: lines.length, level, member, open });
      if (!open) return;
      for (const step of steps) {
        lines.push({ key: `${sessionId}/${step.span.id}`, index: lines.length, level: level + 1, member, step });
        const child = this.members.get(step.span.childId ?? '');
        if (child && children.delete(child)) list(child, level + 1);
      }
      for (const child of children) list(child, level + 1);
    };
    list(this.top, 1);
    return lines;
  }

  /** @param {Lane} lane */
  #add(lane) {
    const steps = lane.spans.map((span) => ({ span, start: Date.parse(span.start), end: span.end ? Date.parse(span.end) : this.end }));
    for (const { kind } of lane.spans) this.counts[kind]++;
    this.counts.unlisted += lane.unlisted ?? 0;
    const start = steps[0]?.start ?? this.start;
    /** @type {Member} */
    const member = {
      lane, steps, start, children: [], total: lane.usage,
      end: steps.reduce((end, step) => Math.max(end, step.end), start),
      troubled: endedBadly(lane) || lane.spans.some(isProblem),
    };
    this.members.set(lane.sessionId, member);
    this.members.get(lane.parentId ?? '')?.children.push(member);
    return member;
  }
}

/** Above ten seconds, round numbers of milliseconds are not round times. */
const LONG_TICKS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200].map((seconds) => seconds * 1000);
const DAY_MS = 86_400_000;

/**
 * Returns at most count round times within a period.
 * @param {Period} period
 * @param {number} count
 */
export function ticksOf({ start, end }, count) {
  const least = Math.max((end - start) / count, 1);
  const gap = least <= 10_000 ? roundUp(least) : (LONG_TICKS.find((tick) => tick >= least) ?? Math.ceil(least / DAY_MS) * DAY_MS);
  const ticks = [];
  for (let at = Math.ceil(start / gap) * gap; at < end; at += gap) ticks.push(at);
  return ticks;
}

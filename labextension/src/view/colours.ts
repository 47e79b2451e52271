/** The heatmap's colour scale. Exact zero is left transparent, so it takes the theme's hatching. */
import { Stats } from '../protocol';

type Rgb = readonly [number, number, number];

export const NAN_COLOUR = '#ff2bd6';
export const INF_COLOUR = '#ffc400';
const PALE: Rgb = [214, 230, 247];
const WHITE: Rgb = [247, 247, 247];
const BLUE: Rgb = [13, 71, 161];
const RED: Rgb = [178, 34, 24];

export class Scale {
  readonly low: number;
  readonly high: number;
  readonly signed: boolean;

  /** It covers the whole tensor, so a colour means the same in every slice. */
  constructor(stats: Stats | null, cells: ArrayLike<number>) {
    const known = stats ? [stats.min ?? 0, stats.max ?? 0] : Array.from(cells).filter(Number.isFinite);
    const [low, high] = [Math.min(...known), Math.max(...known)];
    this.signed = low < 0;
    this.high = this.signed ? Math.max(-low, high) : high;
    this.low = this.signed ? -this.high : low;
  }

  /** From 0 for the palest colour to 1 for the deepest. */
  depth(value: number): number {
    const start = this.signed ? 0 : this.low;
    return this.high > start ? Math.min(1, Math.max(0, (Math.abs(value) - start) / (this.high - start))) : 1;
  }

  colour(value: number): string {
    if (!Number.isFinite(value)) {
      return Number.isNaN(value) ? NAN_COLOUR : INF_COLOUR;
    }
    const [from, to, depth] = [this.signed ? WHITE : PALE, value < 0 ? RED : BLUE, this.depth(value)];
    return `rgb(${from.map((channel, at) => Math.round(channel + ((to[at] ?? 0) - channel) * depth)).join(' ')})`;
  }

  get gradient(): string {
    const stops = this.signed ? [this.low, 0, this.high] : [this.low, this.high];
    return `linear-gradient(to right, ${stops.map(stop => this.colour(stop)).join(', ')})`;
  }
}

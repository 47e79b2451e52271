/** A heatmap's cells: which elements each stands for, and how they are painted. */
import { Heatmap, Picture, Range } from '../protocol';
import { Scale } from './colours';
import { decodeBase64, numberText } from './format';

export interface Cell {
  row: number;
  column: number;
}

const BOX = { width: 340, height: 180, strip: 26, cell: 44 };

export class Grid {
  readonly cells: Float32Array | Float64Array;

  constructor(readonly map: Heatmap) {
    const { buffer } = decodeBase64(map.cells);
    this.cells = map.cell_bytes === 8 ? new Float64Array(buffer) : new Float32Array(buffer);
  }

  get isExact(): boolean {
    const { rows, columns, height, width } = this.map;
    return rows[1] - rows[0] === height && columns[1] - columns[0] === width;
  }

  /** In CSS pixels. Small grids get cells that are wide enough for their numbers. */
  get size(): { width: number; height: number } {
    const { height, width, rows, columns } = this.map;
    if (height === 1) {
      return { width: Math.min(BOX.width, width * BOX.cell), height: BOX.strip };
    }
    if (width * BOX.cell <= BOX.width + BOX.cell && height <= 12) {
      return { width: width * BOX.cell, height: height * 18 };
    }
    const ratio = Math.min(6, Math.max(1 / 3, (columns[1] - columns[0]) / (rows[1] - rows[0])));
    const fitted = Math.min(BOX.width, BOX.height * ratio);
    return { width: Math.round(fitted), height: Math.round(fitted / ratio) };
  }

  value({ row, column }: Cell): number {
    return this.cells[row * this.map.width + column] ?? NaN;
  }

  /** The rows and columns of the tensor that the cells between two corners stand for. */
  covered(from: Cell, to: Cell = from): { rows: Range; columns: Range } {
    const band = ([start, stop]: Range, count: number, a: number, b: number): Range => [
      start + Math.floor((Math.min(a, b) * (stop - start)) / count),
      start + Math.floor(((Math.max(a, b) + 1) * (stop - start)) / count)
    ];
    const { rows, columns, height, width } = this.map;
    return { rows: band(rows, height, from.row, to.row), columns: band(columns, width, from.column, to.column) };
  }

  indexText(rows: string, columns: string): string {
    const { index, row_axis, column_axis } = this.map;
    return `[${index.map((at, axis) => (axis === row_axis ? rows : axis === column_axis ? columns : at)).join(', ')}]`;
  }

  describe(cell: Cell): string {
    const { rows, columns } = this.covered(cell);
    const text = ([start, stop]: Range): string => (stop - start > 1 ? `${start}:${stop}` : String(start));
    const one = rows[1] - rows[0] === 1 && columns[1] - columns[0] === 1;
    const value = numberText(this.value(cell), this.map.cell_bytes === 8 ? 12 : 6);
    return `${this.indexText(text(rows), text(columns))} ${one ? '=' : 'most extreme:'} ${value}`;
  }

  paint(canvas: HTMLCanvasElement, scale: Scale): void {
    const pen = prepare(canvas, this.size);
    const { height, width } = this.map;
    const [across, down] = [canvas.width / width, canvas.height / height];
    const ratio = canvas.width / this.size.width;
    const numbered = this.isExact && across >= 36 * ratio && down >= 15 * ratio;
    pen.font = `${10 * ratio}px monospace`;
    pen.textAlign = 'center';
    pen.textBaseline = 'middle';
    this.cells.forEach((value, position) => {
      const [column, row] = [position % width, Math.floor(position / width)];
      const [x, y] = [Math.round(column * across), Math.round(row * down)];
      if (value !== 0) {
        pen.fillStyle = scale.colour(value);
        pen.fillRect(x, y, Math.round((column + 1) * across) - x, Math.round((row + 1) * down) - y);
      }
      if (numbered) {
        pen.fillStyle = value === 0 ? '#808892' : Number.isFinite(value) && scale.depth(value) > 0.55 ? '#fff' : '#111';
        pen.fillText(numberText(value, 2), x + across / 2, y + down / 2, across - 2);
      }
    });
    const odd = [...this.cells.keys()].filter(position => !Number.isFinite(this.cells[position]));
    // A ring makes a lone NaN or Inf easy to find, and does not rely on its colour.
    for (const position of numbered || odd.length > 12 ? [] : odd) {
      pen.beginPath();
      pen.arc(
        ((position % width) + 0.5) * across,
        (Math.floor(position / width) + 0.5) * down,
        7 * ratio,
        0,
        2 * Math.PI
      );
      for (const [colour, thickness] of [
        ['#fff', 3],
        ['#000', 1.5]
      ] as const) {
        pen.strokeStyle = colour;
        pen.lineWidth = thickness * ratio;
        pen.stroke();
      }
    }
  }
}

export function paintPicture(canvas: HTMLCanvasElement, { height, width, pixels }: Picture): void {
  const zoom = Math.min(BOX.width / width, BOX.height / height);
  const pen = prepare(canvas, { width: Math.round(width * zoom), height: Math.round(height * zoom) });
  [canvas.width, canvas.height] = [width, height];
  const rgb = decodeBase64(pixels);
  const image = pen.createImageData(width, height);
  image.data.forEach((_, at) => (image.data[at] = at % 4 === 3 ? 255 : (rgb[at - (at >> 2)] ?? 0)));
  pen.putImageData(image, 0, 0);
}

function prepare(canvas: HTMLCanvasElement, size: { width: number; height: number }): CanvasRenderingContext2D {
  const ratio = Math.max(2, Math.ceil(window.devicePixelRatio));
  [canvas.width, canvas.height] = [size.width * ratio, size.height * ratio];
  canvas.style.width = `${size.width}px`;
  canvas.style.aspectRatio = `${size.width} / ${size.height}`;
  const pen = canvas.getContext('2d');
  if (!pen) {
    throw new Error('This browser cannot draw heatmaps.');
  }
  return pen;
}

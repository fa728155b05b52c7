import { expect, type Locator, type Page } from "@playwright/test";

export type Cell = [row: number, column: number];

/** A grid, read and driven through what it actually draws. */
export class Grid {
  readonly surface: Locator;

  constructor(
    private readonly page: Page,
    name = "Partition grid",
  ) {
    this.surface = page.getByRole("application", { name });
  }

  /** The line of the card that describes the cell under the pointer or the keyboard's cursor. */
  get reading(): Locator {
    return this.surface.locator("..").locator(".reading");
  }

  size(): Promise<{ rows: number; columns: number }> {
    return this.surface.evaluate((surface) => {
      const count = (name: string): number => Number(getComputedStyle(surface).getPropertyValue(name));
      return { rows: count("--rows"), columns: count("--columns") };
    });
  }

  async centre([row, column]: Cell): Promise<[x: number, y: number]> {
    const { rows, columns } = await this.size();
    return this.surface.evaluate(
      (surface, [across, down]) => {
        const point = (): [number, number] => {
          const box = surface.getBoundingClientRect();
          return [box.x + box.width * across, box.y + box.height * down];
        };
        // The page's header and the axis cover the top of the window.
        if (point()[1] < 100 || point()[1] > innerHeight - 20) scrollBy(0, point()[1] - innerHeight / 2);
        return point();
      },
      [(column + 0.5) / columns, (row + 0.5) / rows] as const,
    );
  }

  async hover(cell: Cell): Promise<void> {
    await this.page.mouse.move(...(await this.centre(cell)));
  }

  async drag(from: Cell, to: Cell, modifier?: "Shift" | "Control"): Promise<void> {
    const { keyboard, mouse } = this.page;
    if (modifier) await keyboard.down(modifier);
    await this.hover(from);
    await mouse.down();
    await mouse.move(...(await this.centre(to)), { steps: 3 });
    await mouse.up();
    if (modifier) await keyboard.up(modifier);
  }

  click(cell: Cell, modifier?: "Shift" | "Control"): Promise<void> {
    return this.drag(cell, cell, modifier);
  }

  async scroll(cell: Cell, [x, y]: [number, number], modifier?: "Control"): Promise<void> {
    await this.hover(cell);
    if (modifier) await this.page.keyboard.down(modifier);
    await this.page.mouse.wheel(x, y);
    if (modifier) await this.page.keyboard.up(modifier);
  }

  /** The cells whose middle is painted by the path of this class, such as `fill.stale`. */
  painted(layer: string): Promise<Cell[]> {
    // A layer with nothing in it has no path.
    return this.surface.locator(`path.${layer}`).evaluateAll(([path]: SVGPathElement[]) => {
      if (!path) return [];
      const { width, height } = path.ownerSVGElement!.viewBox.baseVal;
      const cells: [number, number][] = [];
      for (let y = 50; y < height; y += 100) {
        for (let x = 50; x < width; x += 100) {
          if (path.isPointInFill(new DOMPoint(x, y))) cells.push([(y - 50) / 100, (x - 50) / 100]);
        }
      }
      return cells;
    });
  }

  /** For a calendar of one month: waits until exactly these days are painted so. */
  async expectDays(layer: string, days: number[]): Promise<void> {
    await expect.poll(async () => (await this.painted(layer)).map(([, column]) => column + 1)).toEqual(days);
  }
}

/** The cell of a day in a calendar of one month. */
export function day(number: number): Cell {
  return [0, number - 1];
}

export function range(first: number, last: number): number[] {
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}

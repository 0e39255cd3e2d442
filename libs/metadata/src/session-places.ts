import { firstInLine, type PlaceRequest, type SessionLine } from '#engine';
import type { Database } from './database.js';

type Place = Pick<PlaceRequest, 'id' | 'held'> & { granted: boolean };

const KEEP = `
  INSERT INTO _millrace_service_sessions (id, connection, held, granted, expires_at)
  VALUES ($1, $2, $3, $4, now() + make_interval(secs => $5))
  ON CONFLICT (id) DO UPDATE SET granted = excluded.granted, expires_at = excluded.expires_at`;

/** Counts the open and the waiting sessions of all processes, for connections that set `maxConnections`. */
export class SessionPlaces implements SessionLine {
  constructor(private readonly database: Database) {}

  ask({ id, connection, held, most }: PlaceRequest, seconds: number): Promise<boolean> {
    return this.database.exclusively('sessions', async (manager) => {
      await manager.query('DELETE FROM _millrace_service_sessions WHERE expires_at < now()');
      await manager.query(KEEP, [id, connection, held, false, seconds]);
      const line = await manager.query<Place[]>(
        'SELECT id, held, granted FROM _millrace_service_sessions WHERE connection = $1 ORDER BY granted DESC, turn',
        [connection],
      );
      if (!firstInLine(line, most).some((place) => place.id === id)) return false;
      await manager.query(KEEP, [id, connection, held, true, seconds]);
      return true;
    });
  }

  /** Extends a session's lease. An expired lease is granted again, because the session is still open. */
  async renew({ id, connection, held }: PlaceRequest, seconds: number): Promise<void> {
    await this.database.query(KEEP, [id, connection, held, true, seconds]);
  }

  /** Releases all sessions at once. Only a process that knows it is the sole user of the metadata may call this. */
  async releaseAll(): Promise<void> {
    await this.database.query('DELETE FROM _millrace_service_sessions');
  }

  async leave({ id }: PlaceRequest): Promise<void> {
    await this.database.query('DELETE FROM _millrace_service_sessions WHERE id = $1', [id]);
  }
}

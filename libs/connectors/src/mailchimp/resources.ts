import { type Column, type ColumnType, TEXT } from '#model';

const TYPES = {
  string: TEXT,
  integer: { kind: 'integer', bits: 64 },
  number: { kind: 'decimal', digits: null },
  boolean: { kind: 'boolean' },
  'date-time': { kind: 'timestamptz', precision: 0 },
  json: { kind: 'json' },
} satisfies Record<string, ColumnType>;

export interface Resource {
  name: string;
  /** The parent resource, each of whose items has its own collection of this one. */
  parent?: 'lists' | 'reports';
  /** The last step of the collection's path, and the field of the reply that has its items. */
  collection: [step: string, field: string];
  key: string[];
  /** For each column that can be the cursor, the parameter that filters by it. */
  cursors: Record<string, string>;
  /** The cursor column that changes whenever a row is added or edited, if there is one. */
  changeCursor: string | null;
  /**
   * For each type, the space-separated paths of the fields. A column is named by its path, with `_`
   * for each dot.
   */
  fields: [type: keyof typeof TYPES, paths: string][];
}

export const RESOURCES: Resource[] = [
  {
    name: 'lists',
    collection: ['lists', 'lists'],
    key: ['id'],
    cursors: { date_created: 'since_date_created' },
    changeCursor: null,
    fields: [
      ['string', 'id name permission_reminder visibility subscribe_url_short subscribe_url_long beamer_address'],
      ['string', 'notify_on_subscribe notify_on_unsubscribe'],
      ['integer', 'web_id stats.member_count stats.unsubscribe_count stats.cleaned_count stats.campaign_count'],
      ['number', 'list_rating stats.open_rate stats.click_rate stats.avg_sub_rate stats.avg_unsub_rate'],
      ['boolean', 'use_archive_bar email_type_option double_optin has_welcome marketing_permissions'],
      ['date-time', 'date_created stats.campaign_last_sent stats.last_sub_date stats.last_unsub_date'],
      ['json', 'contact campaign_defaults'],
    ],
  },
  {
    name: 'members',
    parent: 'lists',
    collection: ['members', 'members'],
    key: ['list_id', 'id'],
    cursors: { last_changed: 'since_last_changed' },
    changeCursor: 'last_changed',
    fields: [
      ['string', 'list_id id email_address unique_email_id contact_id full_name email_type status unsubscribe_reason'],
      ['string', 'ip_signup ip_opt language email_client source sms_phone_number sms_subscription_status'],
      ['integer', 'web_id member_rating tags_count'],
      ['number', 'stats.avg_open_rate stats.avg_click_rate'],
      ['boolean', 'vip consents_to_one_to_one_messaging'],
      ['date-time', 'timestamp_signup timestamp_opt last_changed'],
      ['json', 'merge_fields interests tags location marketing_permissions stats.ecommerce_data'],
    ],
  },
  {
    name: 'campaigns',
    collection: ['campaigns', 'campaigns'],
    key: ['id'],
    cursors: { create_time: 'since_create_time', send_time: 'since_send_time' },
    changeCursor: null,
    fields: [
      ['string', 'id parent_campaign_id type status content_type archive_url long_archive_url'],
      ['string', 'recipients.list_id recipients.list_name recipients.segment_text settings.title'],
      ['string', 'settings.subject_line settings.preview_text settings.from_name settings.reply_to settings.folder_id'],
      ['integer', 'web_id emails_sent recipients.recipient_count settings.template_id'],
      ['boolean', 'needs_block_refresh resendable'],
      ['date-time', 'create_time send_time'],
      ['json', 'recipients.segment_opts tracking variate_settings rss_opts report_summary delivery_status'],
    ],
  },
  {
    name: 'reports',
    collection: ['reports', 'reports'],
    key: ['id'],
    cursors: { send_time: 'since_send_time' },
    changeCursor: null,
    fields: [
      ['string', 'id campaign_title type list_id list_name subject_line preview_text'],
      ['integer', 'emails_sent abuse_reports unsubscribed bounces.hard_bounces bounces.soft_bounces'],
      ['integer', 'bounces.syntax_errors forwards.forwards_count forwards.forwards_opens opens.opens_total'],
      ['integer', 'opens.unique_opens clicks.clicks_total clicks.unique_clicks clicks.unique_subscriber_clicks'],
      ['number', 'opens.open_rate clicks.click_rate'],
      ['boolean', 'list_is_active'],
      ['date-time', 'send_time opens.last_open clicks.last_click'],
      ['json', 'ecommerce list_stats industry_stats ab_split timeseries delivery_status'],
    ],
  },
  {
    name: 'email_activity',
    parent: 'reports',
    collection: ['email-activity', 'emails'],
    key: ['campaign_id', 'email_id', 'action', 'timestamp', 'occurrence'],
    cursors: { timestamp: 'since' },
    changeCursor: 'timestamp',
    fields: [
      ['string', 'campaign_id list_id email_id email_address action type url ip'],
      ['date-time', 'timestamp'],
      ['integer', 'occurrence'],
    ],
  },
  {
    name: 'segments',
    parent: 'lists',
    collection: ['segments', 'segments'],
    key: ['list_id', 'id'],
    cursors: { updated_at: 'since_updated_at', created_at: 'since_created_at' },
    changeCursor: 'updated_at',
    fields: [
      ['integer', 'id member_count'],
      ['string', 'list_id name type'],
      ['date-time', 'created_at updated_at'],
      ['json', 'options'],
    ],
  },
];

export interface Field {
  column: Column;
  path: string[];
}

export function fieldsOf({ fields, key, changeCursor }: Resource): Field[] {
  return fields.flatMap(([type, paths]) =>
    paths.split(' ').map((path) => {
      const name = path.replaceAll('.', '_');
      const nullable = !key.includes(name) && name !== changeCursor;
      const native = { system: 'mailchimp', name: type, builtIn: true };
      return { column: { name, nullable, type: TYPES[type], native }, path: path.split('.') };
    }),
  );
}

export function whyNoCursor({ name, cursors }: Resource, column: string): string | undefined {
  if (Object.hasOwn(cursors, column)) return undefined;
  return `Mailchimp can read ${name} incrementally only by ${Object.keys(cursors).join(' or ')}`;
}

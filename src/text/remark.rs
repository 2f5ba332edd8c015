//! What one sentence or heading of a review does: find fault, praise, or neither.

use std::sync::LazyLock;

use regex::Regex;

use super::{pattern, sentences};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remark {
    Fault,
    Praise,
    /// A mark, a verdict, a summary or a courtesy.
    Aside,
    /// A sentence that gives no sign of being any of these.
    Plain,
}

/// What the remarks under a heading are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    Faults,
    /// Praise, or an account of work that has been done.
    Merits,
    Summary,
    Other,
}

const FAULTS: &str = "weakness(?:es)?|issues|problems?|feedback|action items|反馈|缺陷|cons|concerns?|gaps?|suggestions?|\
    recommendations?|improvements?|fix(?:es)?|changes|critiques?|criticisms?|objections?|\
    不足|缺点|批评|问题|建议|改进|修改|缺口|缺失";
const MERITS: &str = "strengths?|pros|positives?|highlights|what works(?: well)?|good points|\
    优点|亮点|优势|长处|做得好";
const DONE: &str = "taken|applied|made|implemented|fixed|resolved|addressed|verified|verification|\
    learnings|rebuttal|已修复|已解决|已完成|自检|实现内容";
const UNDONE: &str =
    "un(?:resolved|addressed)|not (?:yet )?(?:fixed|resolved|addressed)|to be \\w+ed|未修复|未解决";
const SUMMARY: &str = "summary|overall|conclusion|verdict|总结|总评|总体|结论|综合";
/// Words that a heading has beside the one that names its topic.
const QUALIFIERS: &str = "key|main|major|minor|critical|specific|remaining|required|suggested|\
    final|top|identified|ranked|important|high|medium|low|priority|review(?:er)?|审核|评审|areas?|for|of|and|assessment|found|主要|严重|一般|具体|存在|的|之处|地方|意见|评价|与|和";

static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)(?:^|[:,;] )(?:please|add|include|provide|give|cite|state|say|explain|clarify|",
        r"consider|try|use|make|keep|remove|cut|drop|replace|rewrite|expand|shorten|fix|ensure|",
        r"avoid|check|mention|specify|show|define|improve|discuss|(?:add|includ|provid)ing)\b|",
        r"\b(?:should|must|needs?|ought|suggest|recommend)\b|请|建议|应[当该补增]|需|补充|补上",
    ))
});

pub fn is_request(sentence: &str) -> bool {
    REQUEST.is_match(sentence)
}

/// Whether most of the opening of `text` finds fault or praises.
pub fn is_review(text: &str) -> bool {
    const OPENING: usize = 30;
    let mut sentences = sentences(text);
    sentences.retain(|sentence| sentence.contains(char::is_alphabetic));
    sentences.truncate(OPENING);
    let is_remark = |sentence: &&&str| Remark::of(sentence).0 != Remark::Plain;
    2 * sentences.iter().filter(is_remark).count() >= sentences.len().max(1)
}

impl Remark {
    /// The kind of `sentence`, and the sentence without a mark or a verdict that leads it.
    pub fn of(sentence: &str) -> (Self, &str) {
        static LEAD: LazyLock<Regex> = LazyLock::new(|| {
            let mark = r"[0-9.]+\s*(?:(?:/|out of)\s*[0-9]+\s*分?|分)";
            let word = "pass(?:ed)?|fail(?:ed)?|approved?|accept(?:ed)?|reject(?:ed)?|revise|yes|ok|lgtm|\
                        no|needs[ _](?:revision|improvement|work)|[不未]?通过|不?合格";
            let label = r"[^:：.。,，]{1,30}";
            let score = "(?:score|rating|grade|total|[评得总]分|分数)";
            pattern(&format!(
                r"(?i)^\W*(?:(?:{label}[:：(（]\s*)?(?:{mark}|{word})|(?:\w+ )?{score}\W+[0-9.]+|{label}[:：]\s*[0-9.]+\s*$)[)）\]>]*\s*(?:$|[-–—:：,，.。!(（]\s*)"
            ))
        });
        static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)^(?:here (?:is|are)|here's|below (?:is|are)|sure\b|certainly|thank|let me|",
                r"(?:please )?try again\W*$|i hope|i(?: would|'d| will)? (?:rate|give|score)|(?:\w+\W+)?(?:none|n/a|nothing|暂无)\W*$|无\W*$|",
                r"以下是|好的|我给)|^[0-9.]+$|如下\W*$",
            ))
        });
        static SUMMING_UP: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)^(?:overall|in (?:summary|conclusion|short)|all in all|总体|总的|综上|总之)",
            )
        });
        let rest = LEAD.find(sentence).map(|lead| &sentence[lead.end()..]);
        let text = rest.unwrap_or(sentence).trim();
        let remark = match Self::leaning(text) {
            _ if ASIDE.is_match(text) && !text.contains(" because ") => Self::Aside,
            Self::Plain if rest.is_some() || SUMMING_UP.is_match(text) => Self::Aside,
            remark => remark,
        };
        (remark, text)
    }

    fn leaning(text: &str) -> Self {
        static NO_FAULT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)\bno longer (?:lack|miss|omit)\w*|\b(?:no|without|free of|(?:could |can)?n[o']t (?:\w+ )?any) (?:[\w-]+ ){0,3}(?:issues?|errors?|",
                r"problems?|negative \w+|blockers?|gaps?|concerns?|complaints?|mistakes?|weakness(?:es)?|changes?|edits?|",
                r"revisions?|improvements?|feedback|need to \w+)\b(?: (?:are |is )?(?:needed|required))?|",
                r"\bnothing (?:\w+ )?to \w+|(?:没有|未发现|无|不存在)(?:明显|重大|严重|其他|事实|安全|逻辑|性能|阻塞性?)*的?",
                r"(?:问题|错误|缺陷|不足|缺口)|(?:无需|不需要?)(?:再|进一步)?(?:修改|改动|补充)|不错",
            ))
        });
        static FAULT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)n't\b|\b(?:no|not|never|none|nothing|nor|cannot|without|but|however|though|although|",
                r"yet|while|only|too|still|than|less|few|little|could|would|might|lack\w*|miss\w+|",
                r"omit\w*|fail\w*|ignor\w+|absent|wrong\w*|errors?|false|vague|weak\w*|thin|poor\w*|",
                r"un(?:clear|supported|sourced)|in(?:correct|accurate|complete|consistent|sufficient)|",
                r"contradict\w*|confus\w+|mislead\w*|outdated|repetit\w+|redundant|hardly|barely|",
                r"rarely|except|(?:be|bit|even|little) more)\b|^more\b|",
                r"[不没未缺欠仅但却太]|无[法从关]|错误|有误|过[于时长短多少]|偏[浅少弱低高长短]|",
                r"略显|有待|矛盾|遗漏|薄弱|单薄|模糊|含糊|笼统|重复|然而|可以?(?:再|更|进一步|增加)",
            ))
        });
        // A kind word praises only in a statement. In a bare phrase it may name what is wanted.
        static PRAISE: LazyLock<Regex> = LazyLock::new(|| {
            let kind = "good|great|excellent|strong|solid|clear(?:ly)?|logical|professional|\
                        accurate(?:ly)?|thorough|comprehensive|complete|concise|coherent|engaging|\
                        lively|compelling|convincing|effective(?:ly)?|impressive|informative|\
                        perfect(?:ly)?|promising|readable|ready|correct(?:ly)?|fine|nice(?:ly)?|\
                        easy to (?:read|follow|understand)";
            pattern(&format!(
                r"(?i)\b(?:{kind})\b.*[.!]$|\b(?:is|are|looks?|remains?) (?:\w+ )?(?:{kind})\b|\bwell[- ](?:\w+ed|written|done)\b|^(?:good|great|excellent|nice) (?:job|work)|\bmeets (?:all|the)\b|{}",
                "(?:清晰|清楚|完整|流畅|准确|合理|充分|详实|翔实|严谨|全面|规范|良好|很好|较好|\
                 优秀|出色|到位|得当|扎实|丰富|通顺|可以发布|符合要求)(?:$|[，。、；！])"
            ))
        });
        let rest = NO_FAULT.replace_all(text, "");
        static MENDED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)\b(?:(?:is|are|was|were|been|now) (?:\w+ly )?(?:fixed|resolved|addressed|verified|real)|(?:has|have) (?:now )?been added|does a (?:good|great)|",
                r"(?:stronger|better) than)\b|✅|[已均都][经全部完美成功]*(?:修复|解决|更新|实现|满足|通过)|正确(?:调用|实现|处理)|检测通过",
            ))
        });
        static RESERVATION: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)\b(?:but|however|not|still|only|though|yet|except)\b|n't|但|未|仍|然而|❌",
            )
        });
        if MENDED.is_match(text) && !RESERVATION.is_match(&rest) && !is_request(&rest) {
            Self::Praise
        } else if FAULT.is_match(&rest) || is_request(&rest) {
            Self::Fault
        } else if rest.len() < text.len() || PRAISE.is_match(text) {
            Self::Praise
        } else {
            Self::Plain
        }
    }
}

impl Topic {
    /// The topic that `label` names and says nothing beyond, as "Main weaknesses" does.
    pub fn named(label: &str) -> Self {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            let word = format!(r"{FAULTS}|{MERITS}|{SUMMARY}|{QUALIFIERS}");
            pattern(&format!(r"(?i)^(?:{word}|[(（].*[)）]|[^\w.。])+$"))
        });
        match NAME.is_match(label) {
            true => Self::of_heading(label),
            false => Self::Other,
        }
    }

    pub fn of_heading(heading: &str) -> Self {
        static TOPICS: LazyLock<[(Topic, Regex); 5]> = LazyLock::new(|| {
            let words = |words| pattern(&format!(r"(?i)(?:^|[^a-z])(?:{words})(?:$|[^a-z])"));
            [
                (Topic::Faults, words(UNDONE)),
                (Topic::Merits, words(DONE)),
                (Topic::Faults, words(FAULTS)),
                (Topic::Merits, words(MERITS)),
                (Topic::Summary, words(SUMMARY)),
            ]
        });
        let found = TOPICS.iter().find(|(_, words)| words.is_match(heading));
        found.map_or(Self::Other, |(topic, _)| *topic)
    }
}

//! The names that people give to fields.
//!
//! Names are compared by their [`spelling`], and a list of them is one string with spaces between.

use crate::run::FieldRole;
use crate::text::is_han;

/// How well a name suits a role; lower is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameMatch {
    /// A usual name, with its place among them.
    Usual(usize),
    /// A name that ends in a usual one, as `critic_score` does.
    Compound,
    /// A name that is taken only if nothing better is there, with its place among such.
    Loose(usize),
}

/// The usual names of a role, the endings of compound ones, and the loose ones; likeliest first.
fn names(role: FieldRole) -> (&'static str, &'static str, &'static str) {
    match role {
        FieldRole::Run => (
            "runid recordid threadid sessionid traceid experimentid researchid run runname 运行id",
            "",
            "taskid sampleid questionid exampleid caseid problemid instanceid promptid itemid uid \
             name id idx topic question task problem job session segment 名称 主题",
        ),
        FieldRole::Round => (
            "round rounds roundnumber roundnum roundno roundindex roundid iteration iterations \
             iter iterationnumber passnumber loop attempt attempts trial revision revisionnumber \
             generation gen cycle 轮次 轮数 迭代次数 迭代 回合 第几轮 轮 迭代轮次",
            "loopcount iterationcount roundcount revisioncount reviewcount retrycount iterations \
             iteration round 轮次 轮数",
            "revisions turn epoch pass steps step experiment exp run version 实验 版本",
        ),
        FieldRole::Goal => (
            "topic goal researchtopic question objective task 主题 题目 目标 课题 任务",
            "topic question 主题",
            "userquery originalquery query researchbrief subject instruction prompt input 问题",
        ),
        FieldRole::Score => (
            "score totalscore overallscore finalscore averagescore avgscore meanscore \
             weightedscore compositescore combinedscore scoreafter afterscore newscore 总分 得分 \
             分数 评分 综合得分 综合评分",
            "score 得分 评分",
            "overall composite total rating reward quality accuracy scores scorehistory grade verdict \
             passed issuccess success issufficient isverified approved isapproved accepted \
             iscorrect qualitystatus funnyornot needsmoresearch needsrevision pass 是否通过 通过",
        ),
        FieldRole::Dimensions => (
            "dimensions scorebreakdown breakdown dimensionscores subscores scoredetails scores \
             criteriascores rubricscores 维度 维度得分 分项得分 各项得分 评分明细 评分细项 分项",
            "scores breakdown 得分 评分",
            "score criteria rubric ratings 评分 得分 reply",
        ),
        FieldRole::Queries => (
            "queries searchqueries subqueries searchquery subquery queriesexecuted queryhistory \
             searchhistory history 查询 查询词 搜索词 检索词 搜索历史 历史查询 历史",
            "queries 查询",
            "keywords searches query 关键词",
        ),
        FieldRole::Docs => (
            "docs documents sources searchresults researchresults retrieveddocs retrievedchunks \
             sourcesgathered webresearchresults webresearchresult researchdata researchnotes 文档 \
             资料 来源 搜索结果 检索结果 参考资料",
            "docs documents sources 文档 资料",
            "rawdata notes rawnotes evidence references citations chunks sourcestr context \
             参考文献",
        ),
        FieldRole::Report => (
            "report draft drafts draftreport draftcontent runningsummary article currentoutput \
             essay finalreport finaloutput finalcontent 报告 草稿 文章 正文 报告内容",
            "report draft 报告 草稿",
            "answer output response generation compressedresearch completedsections joke code \
             solution summary content text messages 答案 回答 输出 内容",
        ),
        FieldRole::Gaps => (
            "gaps knowledgegaps knowledgegap missing missingfields critique feedback criticnotes \
             criticfixes revisionnotes issues 缺口 缺失 不足 反馈 改进建议 修改意见",
            "gaps feedback critique criticism criticisms weaknesses suggestion 缺口 反馈",
            "weaknesses problems broken suggestions improvements review reflection reflections \
             critiques feedbackhistory feedbackonreportplan memory errors 建议 意见 问题列表",
        ),
        FieldRole::Tokens => (
            "usage tokenusage usagemetadata tokens totaltokens tokensused tokencount token用量 \
             token消耗 令牌数",
            "tokensused",
            "prompttokens inputtokens messages",
        ),
    }
}

/// A name that starts so is a limit, a target, or another round's value.
const NOT_THIS_ROUNDS: &str = "max min best prev old initial target threshold passing required \
                               total baseline parent 最大 最高 最佳 最低 上 目标 及格";

/// The name in lower case, with only its letters and digits.
pub fn spelling(name: &str) -> String {
    let letters = name.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// Whether `spelt` is the [`spelling`] of `name`. Every key of every doc comes through here.
pub fn is_spelled(name: &str, spelt: &str) -> bool {
    let letters = name.bytes().filter(u8::is_ascii_alphanumeric);
    match name.is_ascii() {
        true => letters.map(|it| it.to_ascii_lowercase()).eq(spelt.bytes()),
        false => spelling(name) == spelt,
    }
}

/// The words of a name in lower case, however they are joined.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut last = ' ';
    for c in name.chars() {
        if (last.is_lowercase() && c.is_uppercase()) || is_han(last) != is_han(c) {
            spaced.push(' ');
        }
        spaced.push(c);
        last = c;
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Whether one of the name's words is in `list`. A Chinese word may be anywhere in it.
pub fn has_word(name: &str, list: &str) -> bool {
    let words = words(name);
    list.split_whitespace()
        .any(|listed| match listed.starts_with(is_han) {
            true => name.contains(listed),
            false => words.iter().any(|word| word == listed),
        })
}

pub fn is_one_of(name: &str, words: &str) -> bool {
    any_word(name, words, |name, word| name == word)
}

fn starts_with_any(name: &str, words: &str) -> bool {
    any_word(name, words, |name, word| name.starts_with(word))
}

fn ends_with_any(name: &str, words: &str) -> bool {
    any_word(name, words, |name, word| name.ends_with(word))
}

fn any_word(name: &str, words: &str, matches: fn(&str, &str) -> bool) -> bool {
    let name = spelling(name);
    words.split_whitespace().any(|word| matches(&name, word))
}

pub fn name_match(role: FieldRole, name: &str) -> Option<NameMatch> {
    let (usual, endings, loose) = names(role);
    let spelled = spelling(name);
    let mut prefixes = ["current", "latest", "当前", "本轮"].into_iter();
    let bare = prefixes.find_map(|prefix| spelled.strip_prefix(prefix));
    let mut suffixes = ["id", "idx", "index", "no", "num", "number", "编号"].into_iter();
    let counted = suffixes.find_map(|suffix| spelled.strip_suffix(suffix));
    let bare = bare.or(counted.filter(|_| role == FieldRole::Round));
    let is_it = |word: &str| word == spelled || Some(word) == bare;
    let place = |words: &str| words.split_whitespace().position(is_it);
    let is_compound = || ends_with_any(name, endings) && !starts_with_any(name, NOT_THIS_ROUNDS);
    (place(usual).map(NameMatch::Usual))
        .or_else(|| place(loose).map(NameMatch::Loose))
        .or_else(|| is_compound().then_some(NameMatch::Compound))
}

pub fn is_counter(name: &str) -> bool {
    name_match(FieldRole::Round, name).is_some_and(|found| found <= NameMatch::Compound)
}

/// Whether, among the parts of a score, this is their sum.
pub fn is_total(name: &str) -> bool {
    is_usual(FieldRole::Score, name) || is_one_of(name, "total overall composite average 合计")
}

pub fn is_partial_score(name: &str) -> bool {
    name_match(FieldRole::Score, name) == Some(NameMatch::Compound)
        && !starts_with_any(name, "relevance similarity last")
}

/// Whether a count of tokens covers all the rounds so far.
pub fn is_running_total(name: &str) -> bool {
    let words = "total used cumulative sofar 累计";
    any_word(name, words, |name, word| name.contains(word))
}

/// Whether a field of this name is one that keeps what earlier rounds put in it.
pub fn is_log(name: &str) -> bool {
    ends_with_any(name, "history memory executed messages reflections 历史")
        || starts_with_any(name, "all past seen 历史")
}

/// Whether the last item of such a list speaks for the round.
pub fn is_list_of_verdicts(name: &str) -> bool {
    let names = "evaluations reviews critiques judgments judgements verdicts grades history \
                 scorehistory feedbacks 评估记录 评审";
    is_one_of(name, names)
}

/// Whether such a list holds versions of the report, not parts of it.
pub fn is_list_of_drafts(name: &str) -> bool {
    ends_with_any(name, "drafts reports versions history 草稿")
}

/// Whether the fields inside such a field say nothing about the round, whatever their names.
pub fn is_settings_or_docs(name: &str) -> bool {
    is_one_of(
        name,
        "config settings params parameters hyperparameters options args weights 配置",
    ) || is_usual(FieldRole::Docs, name)
}

fn is_usual(role: FieldRole, name: &str) -> bool {
    matches!(name_match(role, name), Some(NameMatch::Usual(_)))
}

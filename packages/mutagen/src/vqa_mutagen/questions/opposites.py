"""Antonyms, and other words that rule each other out, in a yes/no question's predicate."""

from random import Random

from vqa_mutagen.questions import lexicon, thesaurus
from vqa_mutagen.questions.phrases import Clause
from vqa_mutagen.questions.tokens import Tag, Tokens


def _pairs(text: str) -> dict[str, tuple[str, ...]]:
    """An entry "a/b" works both ways and "a>b,c" one way."""
    table: dict[str, tuple[str, ...]] = {}
    for entry in text.split():
        first, arrow, second = entry.replace("_", " ").replace("/", ">").partition(">")
        table[first] = tuple(second.split(","))
        if arrow and "/" in entry:
            table[second] = (first,)
    return table


def _any_other(text: str) -> dict[str, tuple[str, ...]]:
    group = lexicon.words(text)
    return {word: tuple(sorted(group - {word})) for word in group}


# Of one thing exactly one is true, so both "yes" and "no" flip.
_COMPLEMENTS = _pairs("""open/closed on/off indoors/outdoors inside/outside daytime/nighttime
    day/night male/female asleep/awake wet>dry real/fake right-handed/left-handed
    right_handed/left_handed turned_on/turned_off day_time/night_time daylight>nighttime
    sleeping>awake""")
# At most one is true, so only "yes" flips.
_CONTRARIES = _pairs("""large/small big>small tiny>large little>big huge>tiny tall/short long>short
    clean/dirty messy/tidy neat>messy cluttered>tidy organized>messy full/empty crowded>empty
    busy>deserted happy/sad hot/cold warm>cold healthy/unhealthy safe/dangerous young>old new>old
    modern>old-fashioned sunny>overcast cloudy>cloudless overcast>sunny ripe/unripe cooked/raw
    wild/tame calm>agitated choppy>calm urban/rural public/private indoor/outdoor fresh>stale
    expensive/cheap comfortable/uncomfortable formal/casual fast/slow bright/dark blurry>sharp
    deep/shallow heavy>light sharp>blunt straight>crooked professional/amateur natural/artificial
    smiling/frowning laughing>crying moving/stationary parked>moving in_motion>stationary up/down
    summer/winter raining>dry snowing>hot flying>on_the_ground in_the_air>on_the_ground
    alive/dead dry>wet in_focus>blurry edible/inedible
    visible>hidden alone>in_a_group round>square vertical/horizontal
    colorful>colorless in_the_wild/in_captivity
    in_a_zoo>in_the_wild at_a_zoo>in_the_wild in_the_water>on_dry_land on_the_ground>in_the_air
    in_flight>on_the_ground airborne>on_the_ground at_night/during_the_day at_the_beach>in_a_forest
    on_the_beach>in_a_forest on_a_beach>in_a_forest in_the_city>in_the_countryside in_a_park>indoors
    in_a_restaurant>on_a_street having_fun>bored plugged_in/unplugged standing_up/sitting_down
    upside_down/right_side_up broken/intact whole>sliced sliced>whole paved/unpaved lit/unlit
    covered/uncovered wireless>wired homemade>store-bought adults/children strong/weak pretty/ugly
    shiny>dull sweet>salty windy>still rainy>dry steep>flat smooth/rough soft/hard wide/narrow
    thick/thin friendly>hostile alert>asleep relaxed>tense excited>bored antique>modern
    vintage>modern legal/illegal uphill/downhill landing/taking_off breakfast>dinner
    the_same_color>different_colors the_same_size>different_sizes the_same_gender>different_genders
    the_same_species>different_species facing_the_camera>facing_away looking_up/looking_down
    made_of_wood>made_of_glass made_of_glass>made_of_wood made_of_metal>made_of_wood
    made_of_brick>made_of_wood wooden>plastic wood>plastic""")
# Said of the picture alone: a black and white cat is in colour too.
_TONES = _pairs("black_and_white/in_color in_black_and_white>in_color colored>black_and_white")
_COLORS = _pairs("""red>green,blue orange>blue,purple yellow>blue,purple green>red,purple
    blue>red,yellow purple>yellow,green pink>green brown>blue,purple black>yellow,pink
    white>purple gray>red,yellow grey>red,yellow cyan>red,yellow""")
_PLACES = _any_other("kitchen bathroom bedroom") | _pairs("""living_room>bathroom beach>forest
    city>farm zoo>beach airport>farm restaurant>bathroom office>bathroom farm>city
    hotel>barn hotel_room>barn market>library party>funeral park>beach church>stadium lake>desert
    bakery>pharmacy bar>classroom train_station>airport passenger_train/freight_train
    color_photo/black_and_white_photo color_picture/black_and_white_picture old_photo>recent_photo
    man/woman boy>girl girl>boy child>adult adult>child""")
_SPORTS = _any_other("tennis baseball soccer frisbee basketball") | _pairs("wii>chess")
_ACTIONS = _pairs("""standing/sitting skiing>surfing surfing>skiing snowboarding>surfing
    skateboarding>skiing walking>sitting running>sitting jumping>sitting eating>sleeping
    playing>sleeping grazing>sleeping""")
# Water runs and a vase sits or stands, but not in the sense of `_ACTIONS`; nor does a perched bird.
_ACTORS = thesaurus.NARROWER["person"].union(
    thesaurus.BROADER["mammal"], ("he", "she", "person", "animal", "puppy", "kitten")
)
_RELATIONS = _pairs("""left_of/right_of in_front_of/behind above/below on_top_of>under
    to_the_left_of/to_the_right_of on_the_left/on_the_right taller_than/shorter_than
    bigger_than>smaller_than larger_than/smaller_than older_than/younger_than""")
_QUALITIES = _CONTRARIES | _COMPLEMENTS
_PREDICATES = _QUALITIES | _COLORS
_BEFORE_A_NOUN = lexicon.words("""large small big clean dirty messy healthy unhealthy modern sunny
    urban rural public private indoor outdoor professional crowded busy formal young real safe
    happy male female tall warm expensive overcast cloudy rainy wild dangerous new natural
    comfortable casual tidy antique vintage""")
_ASIDES = lexicon.words("outside out here today") | {
    f"in {article} {word}" for article in ("the", "this") for word in lexicon.PICTURE_WORDS
}

Swap = tuple[int, int, str]


def _predicate_end(tokens: Tokens, start: int) -> int:
    """Where the predicate ends, leaving out "in this picture"."""
    ends = (tokens.count - 3, tokens.count - 1)
    return next((i for i in ends if i > start and tokens.phrase(i) in _ASIDES), tokens.count)


def opposite(tokens: Tokens, clause: Clause, answer: str, random: Random) -> Swap | None:
    """Words to replace, and their replacement, such that the answer flips."""
    words, verb, start = tokens.words, tokens.words[clause.verb], clause.predicate
    subject, head = words[clause.verb + 1], words[clause.predicate - 1]
    if subject == "there":
        swap = {"more": "fewer", "fewer": "more", "less": "more"}.get(words[start])
        compares = "than" in words[start + 2 :] and verb == "are"
        return (start, start + 1, swap) if swap and compares and answer == "yes" else None
    if subject not in lexicon.DEFINITE | lexicon.DEMONSTRATIVES | lexicon.SUBJECT_PRONOUNS:
        return None
    if verb in lexicon.DO and words[start] in ("look", "appear", "seem"):
        start += 1
    elif verb not in lexicon.BE:
        return None
    single = verb in ("is", "was")
    if words[start] == "taken" and words[start + 1]:  # "Was this photo taken at night?"
        start += 1
    stop = _predicate_end(tokens, start)
    predicate = tokens.phrase(start, stop)

    if single and words[start : start + 2] == ["the", "same"] and words[start + 3] == "as":
        return start, start + 4, f"a different {words[start + 2]} from"
    if answer == "no":
        # A picture that is not "real" may be a drawing, which is no fake.
        vague = predicate in ("real", "fake") and words[start - 1] in lexicon.PICTURE_WORDS
        exact = single and predicate in _COMPLEMENTS and not vague
        return (start, stop, _COMPLEMENTS[predicate][0]) if exact else None
    if predicate in _TONES and (head in lexicon.PICTURE_WORDS or predicate.startswith("in ")):
        return start, stop, _TONES[predicate][0]
    if predicate in _PREDICATES:
        return start, stop, random.choice(_PREDICATES[predicate])
    if words[start] in ("a", "an") and single:
        if (noun := tokens.phrase(start + 1, stop)) in _PLACES:
            return start + 1, stop, random.choice(_PLACES[noun])
        if stop == start + 3 and words[start + 1] in _BEFORE_A_NOUN and noun not in lexicon.IDIOMS:
            return start + 1, start + 2, _QUALITIES[words[start + 1]][0]
    if words[start] == "playing" and stop == start + 2 and words[start + 1] in _SPORTS:
        return start + 1, stop, random.choice(_SPORTS[words[start + 1]])
    if single and predicate in _ACTIONS and head in _ACTORS:
        return start, stop, _ACTIONS[predicate][0]
    for end in range(start + 4, start, -1) if single else ():
        relation = tokens.phrase(start, end)
        if relation in _RELATIONS and (
            words[end] in ("the", "side", "") or tokens.tags[end] is Tag.PRONOUN
        ):
            return start, min(end, tokens.count), _RELATIONS[relation][0]
    return None

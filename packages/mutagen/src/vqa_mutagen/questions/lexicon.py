"""The English that the rules need: closed word classes, and the common words of visual questions.

A word in no list is taken for a noun.
"""


def words(text: str) -> frozenset[str]:
    """The words of a text. An underscore joins the words of one phrase."""
    return frozenset(word.replace("_", " ") for word in text.split())


BE = words("is are was were am")
DO = words("do does did")
HAVE = words("has have had")
MODALS = words("can could will would should may might must shall")
AUXILIARIES = BE | DO | HAVE | MODALS
WH_WORDS = words("what which who whom whose where when why how")
NEGATIONS = words("""not no never none nothing nobody nowhere neither nor cannot without hardly
    isn't aren't wasn't weren't don't doesn't didn't can't couldn't won't wouldn't shouldn't
    hasn't haven't hadn't mustn't ain't n't isnt arent wasnt werent dont doesnt didnt cant wont
    hasnt havent non noone barely scarcely rarely seldom""")
COURTESIES = words("please thanks thank hi hello hey")

INDEFINITE = words("a an any some")
DEMONSTRATIVES = words("this that these those")
DEFINITE = words("the his her their its my your our")
QUANTIFIERS = words("all both each every either most many much several few more fewer less another")
DETERMINERS = INDEFINITE | DEMONSTRATIVES | DEFINITE
SUBJECT_PRONOUNS = words("he she it they you we i")
PRONOUNS = SUBJECT_PRONOUNS | words("""him them us me there someone somebody something anyone
    anybody anything everyone everybody everything himself herself itself themselves""")
CONJUNCTIONS = words("and or but if because while than whether although since unless as so")
NUMBER_WORDS = """zero one two three four five six seven eight nine ten eleven twelve thirteen
    fourteen fifteen sixteen seventeen eighteen nineteen twenty""".split()  # noqa: SIM905

PREPOSITIONS = words("""about above across after against along alongside among around at atop before
    behind below beneath beside besides between beyond by down during for from in inside into like
    near next of off on onto out outside over past through to toward towards under underneath up
    upon with within without""")
ADVERBS = words("""very too quite rather almost already still just only also even ever always often
    usually currently really actually probably likely mostly mainly partly partially completely
    fully totally entirely well recently freshly newly nicely neatly properly correctly brightly
    heavily easily clearly directly normally typically commonly generally highly fairly slightly
    relatively extremely professionally appropriately naturally evenly perfectly possibly presently
    safely legally poorly densely primarily predominantly exactly approximately artificially
    digitally casually formally closely somewhat here now today yet soon again away together apart
    nearby indoors outdoors upside ahead underwater underground overhead downhill uphill backwards
    sideways upright enough half""")

COLORS = words("""red orange yellow green blue purple pink brown black white gray grey cyan magenta
    silver gold tan beige maroon teal turquoise violet""")
# Adjectives that follow their noun and never go before it.
PREDICATIVE = words("""asleep awake alive alone afraid ablaze airborne aware able present visible
    available ready capable okay ok""")
ADJECTIVES = (
    COLORS
    | PREDICATIVE
    | words("""big small large little tiny huge tall short long wide narrow thick thin fat skinny
    heavy high low deep shallow round rectangular circular triangular oval flat straight sharp
    smooth rough soft hard shiny matte metallic wooden bright dark colorful dull clear blurry
    transparent old new young elderly modern ancient antique vintage fresh ripe unripe rotten raw
    hot cold warm cool wet dry clean dirty messy tidy neat empty full open busy calm quiet loud
    happy sad angry hungry thirsty sleepy friendly playful serious healthy unhealthy sick dead real
    fake natural artificial wild domestic tame male female bald blonde blond hairy furry fluffy
    naked barefoot pregnant overweight pretty beautiful cute ugly nice good bad safe dangerous
    expensive cheap rich poor fast slow easy difficult comfortable edible sweet sour spicy salty
    delicious tasty nutritious vegetarian vegan organic homemade sunny cloudy rainy snowy windy
    foggy overcast stormy choppy wavy grassy sandy rocky muddy rusty lush urban rural tropical
    professional public private formal casual legal illegal normal typical usual unusual common
    same different similar identical equal single double whole entire complete correct wrong true
    electric electrical functional operational usable useful suitable appropriate active mature
    sturdy stable steep vertical horizontal parallel symmetrical stationary portable wireless
    digital famous popular fancy plain simple strong weak free close far recent adult left right
    other main middle top bottom front back first second third last upper lower taller shorter
    bigger smaller larger older younger longer higher closer darker lighter better heavier
    closest nearest farthest furthest
    biggest smallest largest tallest american asian african european indian chinese
    japanese english british french italian mexican caucasian indoor outdoor native local
    confident aggressive attractive muscular athletic scary tight loose secure shady
    crispy juicy greasy creamy curly lonely lively wrinkly chilly hilly cozy comfy
    adequate sufficient necessary responsible effective efficient original authentic realistic
    unique rare ordinary elegant decorative festive extinct dominant intact
    commercial residential industrial traditional international medical military personal
    waterproof right-handed left-handed square golden sanitary""")
)
# Adjectives that are as often nouns: "the back", "the tank top", "an adult".
NOUN_ADJECTIVES = words("""top bottom front back left right middle adult male female orange
    professional vegetarian second other square""")

VERBS = words("""be have look appear seem need contain belong like want know think see say do go get
    make take give eat wear live feel enjoy require use work show match play hold come belong keep
    find tell believe consider sell serve provide allow indicate include resemble represent depict
    taste smell fit sit stand run walk fly ride drive swim jump fall hit catch throw win lose love
    own carry travel move grow bite cook reach touch cover cast lead mean suggest prefer produce
    buy put cut read write sleep drink help hurt break stop turn open close face point climb land
    operate function float bloom cost weigh offer follow share care agree expect recommend call
    happen exist become remain bring cause change pull push lay wash smoke shave brush score miss
    leave cross park rain snow pose smile finish start crash feed sink melt protect hang pay
    slide""")
# Verbs that are never the last noun of a subject, as in "the tennis match" or "the bus stop".
PLAIN_VERBS = VERBS - words("""show match play work fit stand run walk fly ride drive jump fall
    catch throw cook cover cast lead cut drink break stop turn open close face point land float
    cost call change wash smoke brush score cross park rain snow pose smile finish start crash feed
    sink care use slide""")
IRREGULAR_PARTICIPLES = words("""been made taken seen shown worn eaten broken done gone grown drawn
    written hidden frozen fallen driven ridden flown thrown blown bitten known given built kept held
    lit cut hit put set shut sold bought caught found left lost bent hung stuck meant hurt sent
    won spent fed led sewn torn mown shorn shaven drunk laid unmade overgrown shot got
    came went took fell ate flew threw""")
# Nouns that end as verbs, adjectives and adverbs do.
DISGUISED_NOUNS = words("""sled shed speed seed weed feed moped hundred breed need flatbed seaweed
    table vegetable cable bible convertible turntable handful family butterfly dragonfly trolly
    assembly supply building ceiling clothing painting lighting railing icing frosting topping
    dressing wedding morning evening thing king ring wing string spring swing sling pudding awning
    bedding siding flooring earring lettering stuffing seating housing sibling duckling dumpling
    stocking lightning viking boeing ping""")
# Words in -ing that open a compound noun: "living room", "parking meter".
ING_COMPOUNDS = words("""living_room dining_room dining_table dining_area living_area parking_lot
    parking_meter parking_meters parking_space cutting_board rolling_pin swimming_pool frying_pan
    washing_machine shopping_cart bathing_suit landing_gear sleeping_bag steering_wheel""")
# An adjective and a noun that together are a name, so that neither can be replaced.
IDIOMS = words("""big_ben big_mac big_toe big_hand big_dipper big_apple big_bird big_cat big_cats
    big_rig big_game big_screen big_leagues big_brother big_sister big_picture big_deal real_estate
    happy_meal happy_hour happy_birthday small_talk wild_card""")

PICTURE_WORDS = words("picture photo image photograph pic scene")
# Nouns that never open a compound, so "Is this man ..." has its subject already.
PLAIN_SUBJECTS = PICTURE_WORDS | words("""man woman person boy girl child kid guy lady people men
    women children kids animal animals room meal dish area place""")
COMMON_SUBJECTS = PLAIN_SUBJECTS | words("""food cat dog bird horse cow bear elephant giraffe zebra
    train bus plane airplane truck car boat vehicle building kitchen bathroom pizza player cats dogs
    birds horses cows bears elephants giraffes zebras players bike motorcycle sign""")

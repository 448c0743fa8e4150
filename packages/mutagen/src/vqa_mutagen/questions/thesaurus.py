"""How everyday words relate to the category names of COCO, Pascal VOC, LVIS and CLEVR."""

from vqa_mutagen.questions.lexicon import words

# Names for one thing. A category may go by any of them.
SYNONYMS = tuple(
    map(
        words,
        (
            "person human",
            "bicycle bike",
            "car automobile",
            "motorcycle motorbike motor_bike motor_cycle",
            "airplane plane aeroplane air_plane aircraft",
            "traffic_light stoplight stop_light traffic_signal",
            "fire_hydrant hydrant fireplug",
            "cow cattle",
            "backpack back_pack rucksack",
            "handbag purse hand_bag",
            "tie necktie neck_tie",
            "suitcase suit_case",
            "skis ski",
            "snowboard snow_board",
            "sports_ball ball",
            "baseball_bat bat",
            "baseball_glove mitt baseball_mitt",
            "skateboard skate_board",
            "surfboard surf_board",
            "tennis_racket racket racquet tennis_racquet",
            "wine_glass wineglass",
            "hot_dog hotdog hot-dog",
            "donut doughnut",
            "couch sofa",
            "potted_plant pottedplant houseplant house_plant",
            "dining_table diningtable table",
            "tv television tvmonitor",
            "laptop laptop_computer",
            "mouse computer_mouse",
            "remote remote_control",
            "cell_phone cellphone phone mobile_phone smartphone smart_phone",
            "microwave microwave_oven",
            "refrigerator fridge",
            "teddy_bear teddy teddybear stuffed_bear",
            "hair_drier hair_dryer hairdryer blow_dryer",
            "toothbrush tooth_brush",
            "cube block",
            "sphere ball",
        ),
    )
)

# Words for some of a category's members: every "woman" is a person, and not the reverse.
NARROWER = {
    "person": words("""man woman boy girl child kid baby toddler lady guy gentleman adult teenager
        player skier surfer snowboarder skateboarder skater rider cyclist bicyclist biker
        motorcyclist batter catcher pitcher umpire referee athlete driver passenger pedestrian
        spectator chef worker officer policeman soldier student bride groom mother father mom dad
        photographer tourist folk male female friend couple crowd family team"""),
    "car": words("taxi cab sedan suv van minivan jeep"),
    "motorcycle": words("scooter moped bike dirt_bike"),
    "airplane": words("jet airliner biplane"),
    "train": words("locomotive tram trolley subway"),
    "truck": words("pickup firetruck fire_truck fire_engine lorry van"),
    "boat": words("ship sailboat canoe kayak yacht ferry"),
    "bird": words("duck goose pigeon seagull gull parrot swan owl eagle hawk ostrich turkey"),
    "cat": words("kitten kitty"),
    "dog": words("puppy pup"),
    "horse": words("pony foal"),
    "sheep": words("lamb ram"),
    "cow": words("bull calf ox"),
    "bear": words("polar_bear grizzly panda cub"),
    "umbrella": words("parasol"),
    "sports ball": words("tennis_ball soccer_ball baseball football basketball volleyball"),
    "cup": words("mug teacup glass"),
    "sandwich": words("burger hamburger sub"),
    "cake": words("cupcake"),
    "chair": words("armchair stool"),
    "dining table": words("desk"),
    "tv": words("monitor screen"),
    "oven": words("stove"),
}

# Words that cover several categories, and usually things that have none.
BROADER = {
    "animal": words("bird cat dog horse sheep cow elephant bear zebra giraffe"),
    "mammal": words("cat dog horse sheep cow elephant bear zebra giraffe"),
    "pet": words("cat dog bird"),
    "vehicle": words("bicycle car motorcycle airplane bus train truck boat"),
    "traffic": words("bicycle car motorcycle bus truck"),
    "fruit": words("banana apple orange"),
    "vegetable": words("broccoli carrot"),
    "veggie": words("broccoli carrot"),
    "food": words("banana apple sandwich orange broccoli carrot hot_dog pizza donut cake"),
    "meal": words("banana apple sandwich orange broccoli carrot hot_dog pizza donut cake"),
    "dessert": words("donut cake"),
    "pastry": words("donut cake"),
    "utensil": words("fork knife spoon"),
    "silverware": words("fork knife spoon"),
    "dish": words("bowl cup"),
    "drink": words("bottle cup wine_glass"),
    "beverage": words("bottle cup wine_glass"),
    "glass": words("wine_glass"),
    "furniture": words("chair couch bed dining_table bench"),
    "seat": words("chair couch bench"),
    "appliance": words("microwave oven toaster refrigerator"),
    "computer": words("laptop tv keyboard mouse"),
    "device": words("laptop tv keyboard mouse remote cell_phone"),
    "controller": words("remote"),
    "bag": words("backpack handbag suitcase"),
    "luggage": words("backpack handbag suitcase"),
    "board": words("skateboard surfboard snowboard"),
    "sign": words("stop_sign"),
    "light": words("traffic_light"),
    "meter": words("parking_meter"),
    "glove": words("baseball_glove"),
    "plant": words("potted_plant"),
    "toy": words("teddy_bear kite frisbee"),
    "stuffed animal": words("teddy_bear"),
    "bear": words("teddy_bear"),
}
ANY_OBJECT = words("object thing item")

# Words that speak of a category without naming it.
IMPLIED = {
    "person": words("""he she him her his they them their who whose someone somebody anyone anybody
        everyone everybody wearing wear worn dressed holding riding playing shirt t-shirt jacket
        coat pants shorts jeans dress skirt suit wetsuit uniform hat cap helmet shoe shoes boots
        glasses sunglasses hair beard face hand hands arm arms leg legs foot feet"""),
}

# Compounds that are not what their last word says, whether or not they are categories.
COMPOUNDS = words("""hot_dog corn_dog teddy_bear gummy_bear sea_horse saw_horse rocking_horse
    train_car rail_car cable_car box_car subway_car toilet_bowl truck_bed flower_bed river_bed
    jet_ski water_ski toaster_oven pay_phone head_phone coffee_table pool_table rice_ball meat_ball
    mickey_mouse zip_tie hair_tie""")

# Categories that are alike, yet that nobody takes for one another.
ALIKE = tuple(
    map(
        words,
        (
            "person cat dog",
            "horse sheep cow",
            "elephant zebra giraffe bear",
            "cat dog bird horse",
            "bus train airplane boat",
            "bicycle motorcycle bus",
            "car truck",
            "traffic_light fire_hydrant stop_sign parking_meter",
            "frisbee kite sports_ball",
            "skateboard surfboard snowboard",
            "baseball_bat tennis_racket",
            "umbrella suitcase backpack",
            "banana apple orange",
            "broccoli carrot",
            "pizza sandwich hot_dog",
            "donut cake",
            "fork knife spoon",
            "bottle bowl wine_glass vase",
            "couch bed bench",
            "tv laptop",
            "cell_phone laptop remote",
            "microwave toaster refrigerator",
            "toothbrush hair_drier",
        ),
    )
)

# Categories whose instances pass for one another, in annotations or in speech.
CONFUSABLE = tuple(
    map(
        words,
        (
            "car truck bus",
            "bicycle motorcycle",
            "backpack handbag suitcase",
            "skis snowboard",
            "cup wine_glass bowl vase",
            "sandwich hot_dog",
            "donut cake",
            "chair couch bench",
            "couch bed",
            "tv laptop",
            "remote cell_phone",
            "microwave oven toaster",
            "bear teddy_bear",
        ),
    )
)

# The categories to go by when no annotations are given.
COCO_CATEGORIES = words("""person bicycle car motorcycle airplane bus train truck boat traffic_light
    fire_hydrant stop_sign parking_meter bench bird cat dog horse sheep cow elephant bear zebra
    giraffe backpack umbrella handbag tie suitcase frisbee skis snowboard sports_ball kite
    baseball_bat baseball_glove skateboard surfboard tennis_racket bottle wine_glass cup fork knife
    spoon bowl banana apple sandwich orange broccoli carrot hot_dog pizza donut cake chair couch
    potted_plant bed dining_table toilet tv laptop mouse remote keyboard cell_phone microwave oven
    toaster sink refrigerator book clock vase scissors teddy_bear hair_drier toothbrush""")

# Small or common things that annotators pass over, so that no annotation does not mean none.
OFTEN_OVERLOOKED = words("""book bottle cup bowl fork knife spoon chair bench handbag backpack vase
    potted_plant dining_table car truck remote cell_phone clock sink tie person tv""")
UNCOUNTABLE = words("broccoli skis scissors")

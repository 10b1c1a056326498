"""Units that tables may come in, as factors to kilograms, hectares and metres."""

KG_PER_LB = 0.45359237
KG_PER_US_TON = 2000 * KG_PER_LB
HA_PER_ACRE = 0.40468564224

# A bare "tons" is left out on purpose: it names two different weights.
TO_KG = {
    **dict.fromkeys(["kg", "kgs"], 1.0),
    **dict.fromkeys(["g", "grams"], 0.001),
    **dict.fromkeys(["lb", "lbs", "pounds"], KG_PER_LB),
    "oz": KG_PER_LB / 16,
    "tonnes": 1000.0,
}
TO_HA = {"ha": 1.0, "hectares": 1.0, "m2": 1e-4, **dict.fromkeys(["acres", "acre", "ac"], HA_PER_ACRE)}

GRAPE_DENSITY_G_ML = 1.08

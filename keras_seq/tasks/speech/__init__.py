"""To be written."""
from keras_seq.tasks.recurrent_options import RecurrentOptions as Options
def run(data, **options):
    raise NotImplementedError

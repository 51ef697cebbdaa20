#pragma once

#include "core/per_name.h"
